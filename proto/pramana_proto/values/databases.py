"""What database libraries return: rows, ids, and the objects of an ORM."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from pramana_proto.values.recipes import Known, exactly, library, made_from, row_columns
from pramana_proto.values.shapes import names_of, per_class, set_state, state_of

_MANAGER, _ALCHEMY_STATE, _DJANGO_STATE = "_sa_class_manager", "_sa_instance_state", "_state"


def _sqlite_row(described: Any) -> Any:
    sqlite3, (names, values) = library("sqlite3"), described
    columns = ", ".join('NULL AS "{}"'.format(name.replace('"', '""')) for name in names)
    with closing(sqlite3.connect(":memory:")) as connection:
        return sqlite3.Row(connection.execute(f"SELECT {columns}"), tuple(values))


def _alchemy_row(described: Any) -> Any:
    names, values = described
    return library("sqlalchemy.engine").result_tuple(exactly(list, names))(exactly(list, values))


def _asyncpg_record(described: Any) -> Any:
    names, values = (exactly(list, part) for part in described)
    places = {name: place for place, (name, _) in enumerate(zip(names, values, strict=True))}
    return library("asyncpg.protocol.protocol")._create_record(places, tuple(values))


def _record_names(record: Any) -> Any:
    """One with two columns of a name cannot be made again."""
    return names if len(set(names := list(record.keys()))) == len(record) else None


def _row(tag: str, names: Callable[[Any], Any], rebuild: Callable[[Any], Any], revision: int = 3) -> Known:
    def describe(row: Any) -> Any:
        return NotImplemented if (named := names(row)) is None else [named, list(row)]

    return Known(tag, describe, rebuild, revision=revision, columns=lambda row: row_columns(names(row) or (), row))


KNOWN = {
    "sqlite3:Row": _row("row", lambda row: row.keys(), _sqlite_row, revision=0),
    "sqlalchemy:Row": _row("sqlalchemy_row", lambda row: list(row._fields), _alchemy_row),
    "sqlalchemy:RowMapping": Known(
        "sqlalchemy_mapping",
        lambda row: dict(row.items()),
        lambda row: _alchemy_row([list(exactly(dict, row)), list(row.values())])._mapping,
        revision=3,
    ),
    "asyncpg:Record": _row("asyncpg_record", _record_names, _asyncpg_record),
    "asyncpg:UUID": Known("asyncpg_uuid", str, lambda text: library("asyncpg.pgproto.pgproto").UUID(text), revision=3),
    "bson:ObjectId": made_from(str, "object_id", "bson", "ObjectId"),
    "bson:Decimal128": made_from(str, "decimal128", "bson", "Decimal128"),
    "bson:Int64": made_from(int, "int64", "bson", "Int64"),
}


@per_class
def is_entity(cls: type) -> bool:
    """Whether SQLAlchemy, SQLModel or Django maps it to a table."""
    return _MANAGER in vars(cls) or "django:Model" in names_of(cls)


def fields_of(entity: Any) -> dict[str, Any] | None:
    """What it has loaded. None if it has expired, and would go back to the database for any of that."""
    fields = state_of(entity)
    if state := fields.pop(_ALCHEMY_STATE, None):
        # Its collections report each change to their owner. Plain ones stand for them.
        fields |= {name: list(items) for name, items in fields.items() if hasattr(type(items), "_sa_adapter")}
        return None if state.expired else fields
    return fields | {_DJANGO_STATE: dict(vars(fields[_DJANGO_STATE]))}


def rebuild_entity(cls: Any, fields: dict[str, Any]) -> Any:
    """It belongs to no session, so reading what was not loaded fails as the ORM has it, and never looks empty."""
    if _MANAGER not in vars(cls):
        entity, state = object.__new__(cls), library("django.db.models.base").ModelState()
        vars(state).update(fields[_DJANGO_STATE])
        set_state(entity, fields | {_DJANGO_STATE: state})
        return entity
    orm, manager = library("sqlalchemy.orm"), vars(cls)[_MANAGER]
    orm.configure_mappers()
    entity = manager.new_instance()
    for name, value in fields.items():
        orm.attributes.set_committed_value(entity, name, value) if name in manager else set_state(entity, {name: value})
    if None not in manager.mapper.primary_key_from_instance(entity):
        orm.make_transient_to_detached(entity)
    return entity
