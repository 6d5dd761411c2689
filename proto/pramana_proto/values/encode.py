"""Values to trees. Nothing here advances an iterator, reads a property or changes the value."""

import re
from collections.abc import Callable
from itertools import starmap
from math import isfinite
from operator import countOf
from typing import Any

import orjson

from pramana_proto.credential_names import HEADER_ENDINGS, KEY_ENDINGS, secret_in_header
from pramana_proto.errors import UnrecordableError
from pramana_proto.limits import MAX_NESTING, MAX_PAYLOAD
from pramana_proto.origin import class_name, is_application_class
from pramana_proto.values.databases import fields_of, is_entity
from pramana_proto.values.descriptions import description_of
from pramana_proto.values.known import RESULTS, known_for
from pramana_proto.values.recipes import Columns, Known, row_columns
from pramana_proto.values.shapes import Shape, container_of, is_struct, per_class, shape_of, state_of
from pramana_proto.values.stand_ins import Inert

REVISION = 3  # see `Record.capture`
_SURROGATE = re.compile("([\ud800-\udfff])")
_MAX_CONTAINERS = MAX_PAYLOAD // 8  # stops a value that holds one list a billion times over
_LAMBDA_CONTEXT = "awslambdaric.lambda_context:LambdaContext"
_MOST_KEYS = 4096
_FEW = 16
_ordinary_keys: set[str] = set()  # that are their own JSON, and name no credential
SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
ERROR_FIELDS = {
    OSError: ("errno", "strerror", "filename", "filename2"),
    ImportError: ("name", "path", "msg"),
    UnicodeError: ("encoding", "object", "start", "end", "reason"),
    SyntaxError: ("msg", "filename", "lineno", "offset", "text"),
    StopIteration: ("value",),
    SystemExit: ("code",),
}


def to_tree(value: Any) -> Any:
    """The tree of a value that must be captured whole."""
    encoder = Encoder()
    encoder.whole = True
    tree = encoder.encode(value)
    if encoder.opaque:
        raise UnrecordableError(f"a value of type {encoder.opaque} cannot be recorded")
    return tree


class Encoder:
    """Encodes what it can. For anything else it writes only the type, and names the first such in `opaque`."""

    opaque = ""
    whole = False  # the value is going to be rebuilt, and not just compared
    revision = REVISION  # a replay follows that of its trace
    _path: tuple[int, ...] = ()  # the containers that are being encoded, by identity
    _containers = 0

    def hide(self, secret: Any) -> bool:
        """Hears of each credential that a value holds. Returns whether it is going to be masked."""
        return False

    def hide_header(self, secret: str) -> None:
        """The same for one in a dict of HTTP headers."""

    def encode(self, value: Any) -> Any:
        cls = type(value)
        if cls is str:
            return value if value.isascii() else _text(value)
        if value is None or cls is bool:
            return value
        if cls is int:
            return value if -(1 << 63) <= value < 1 << 63 else {"$": "int", "v": hex(value)}
        if cls is float:
            return value if isfinite(value) else {"$": "float", "v": repr(value)}
        path, identity = self._path, id(value)
        if identity in path:
            return self._opaque(value, " that contains itself")
        self._containers += 1
        if len(path) >= MAX_NESTING:
            raise UnrecordableError(f"a value is nested more than {MAX_NESTING} deep")
        if self._containers > _MAX_CONTAINERS:
            raise UnrecordableError("a value is past the payload limit")
        self._path = (*path, identity)
        try:
            return self._dict(value) if cls is dict else _method_for(cls)(self, value)
        finally:
            self._path = path

    def _list(self, value: Any) -> Any:
        encode, items = self.encode, list(value)
        if len(items) > _FEW and _are_plain_numbers(items):
            return items
        return [item if type(item) is str and item.isascii() else encode(item) for item in items]

    def _dict(self, value: dict[Any, Any]) -> Any:
        tree: dict[str, Any] = {}
        for key, item in (items := list(value.items())):
            if type(key) is not str or (key not in _ordinary_keys and not self._is_field(key, item)):
                return {"$": "dict", "v": [*map(list, tree.items()), *starmap(self._pair, items[len(tree) :])]}
            tree[key] = item if type(item) is str and item.isascii() else self.encode(item)
        return tree

    def _pair(self, key: Any, item: Any) -> list[Any]:
        if type(key) is str:
            self._is_field(key, item)
        return [self.encode(key), self.encode(item)]

    def _is_field(self, key: str, item: Any) -> bool:
        """Whether JSON can have this key. If it names a credential, that is hidden."""
        if key == "$" or _text(key) is not key:
            return False
        if key.endswith(KEY_ENDINGS):
            if type(item) is str:
                self.hide(item)
        elif key.endswith(HEADER_ENDINGS):
            if type(item) is str:
                self.hide_header(secret_in_header(key, item))
        elif len(_ordinary_keys) < _MOST_KEYS and len(key) < 64:
            _ordinary_keys.add(key)
        return True

    def _hide_columns(self, columns: Columns) -> None:
        for name, cells in columns if self.revision >= 3 else ():
            if type(name) is str and name.endswith(KEY_ENDINGS):
                for cell in cells:
                    self._is_field(name, cell)

    def _tuple(self, value: Any) -> Any:
        return {"$": "tuple", "v": self._list(value)}

    def _set(self, value: Any) -> Any:
        # Sorted, so that equal sets are equal trees. `order` is how this one iterated, which can reach a prompt.
        items = self._list(value)
        order = sorted(range(len(items)), key=lambda index: orjson.dumps(items[index]))
        return {"$": type(value).__name__, "v": [items[index] for index in order], "order": order}

    def _bytes(self, value: bytes) -> Any:
        # Kept as text, not base64, so that secrets and the redactor's patterns are still found in it.
        try:
            return {"$": "bytes", "v": value.decode()}
        except UnicodeDecodeError:
            return {"$": "binary", "v": value.decode("latin-1")}

    def _known(self, known: Known, value: Any) -> Any:
        if (describe := known.describe if known.revision <= self.revision else known.older) is None:
            return self._opaque(value)
        if known.credentials:
            for credential in known.credentials(value):
                self.hide(credential)
        if known.columns:
            self._hide_columns(known.columns(value))
        if (described := describe(value)) is NotImplemented:
            return self._opaque(value)
        tree = {"$": known.tag, "v": self.encode(described)}
        return tree | {"type": _name(type(value))} if isinstance(value, BaseException) else tree

    def _enum(self, value: Any) -> Any:
        return {"$": "enum", "type": _name(type(value)), "v": self.encode(value._value_)}

    def _object(self, value: Any) -> Any:
        state = state_of(value)
        return state.get("_pramana_tree") or {"$": "object", "type": _name(type(value)), "v": self._dict(state)}

    def _model(self, value: Any) -> Any:
        state = state_of(value)
        given = state.pop("__pydantic_fields_set__", ())
        extra, private = state.pop("__pydantic_extra__", None), state.pop("__pydantic_private__", None)
        tree = {"$": "model", "type": _name(type(value)), "v": self._dict(state), "given": sorted(given)}
        if extra is not None:
            tree["extra"] = self._dict(extra)
        if private is not None:
            tree["private"] = self._optional(private)
        return tree

    def _entity(self, value: Any) -> Any:
        if (fields := fields_of(value)) is None:
            return self._opaque(value, " that a commit has expired")
        return {"$": "entity", "type": _name(type(value)), "v": self._dict(fields)}

    def _subclass(self, value: Any) -> Any:
        cls = type(value)
        container = container_of(cls)
        content = str.__str__(value) if container is str else container(value)
        tree = {"$": "subclass", "type": _name(cls), "v": self.encode(content)}
        if container is tuple and self.revision >= 1 and (fields := getattr(cls, "_fields", None)):
            tree["fields"] = self._list(fields)
            self._hide_columns(row_columns(fields, content))
        if state := state_of(value):
            tree["state"] = self._dict(state)
        return tree

    def _secret(self, value: Any) -> Any:
        secret = value.get_secret_value()
        if not self.hide(secret):
            secret = b"**********" if isinstance(secret, bytes) else "**********"
        return {"$": "secret", "type": _name(type(value)), "v": self.encode(secret)}

    def _error(self, error: BaseException) -> Any:
        state = state_of(error)
        if "_pramana_tree" in state:
            return state["_pramana_tree"]
        for base, names in ERROR_FIELDS.items():
            if isinstance(error, base):
                state |= {name: field for name in names if (field := getattr(error, name, None)) is not None}
        if type(error).__module__.startswith("pydantic_core") and hasattr(error, "errors"):
            state |= {"title": error.title, "errors": error.errors(include_url=False)}  # type: ignore[attr-defined]
        tree = {
            "$": "error",
            "type": _name(type(error)),
            "bases": [_name(base) for base in type(error).__mro__[1:-1] if issubclass(base, BaseException)],
            "text": self.encode(str(error)),
            "v": self._optional(list(error.args)),
            "state": self._optional(state),
        }
        if error.__cause__ is not None:
            tree["cause"] = self._optional(error.__cause__)
        return tree

    def _optional(self, value: Any) -> Any:
        """A part that may hold handles, such as an exception's connection, without making the whole unrecordable."""
        known, tree = self.opaque, self.encode(value)
        self.opaque = known
        return tree

    def _opaque(self, value: Any, why: str = "") -> Any:
        """One of the application's own, such as a row of an ORM, keeps its plain fields: they say which one it is."""
        cls = type(value)
        name = value._tree["type"] if cls is Inert else _name(cls)
        self.opaque = self.opaque or name + why
        tree = {"$": "opaque", "type": name}
        is_data = is_application_class(cls) or (name == _LAMBDA_CONTEXT and self.revision >= 3)
        state = state_of(value) if cls is Inert or (is_data and not why) else {}
        if fields := {key: item for key, item in state.items() if _is_plain_field(key, item)}:
            tree["v"] = self._dict(fields)
        if cls is Inert:
            return value._tree | tree
        if self.revision >= 1 and not why and (shows := description_of(value)) is not None:
            tree["shows"] = self.encode(shows)
        return tree


def _are_plain_numbers(items: list[Any]) -> bool:
    """As an embedding's or a column's are, which are too many to encode one by one."""
    if (cls := type(items[0])) not in (float, int) or countOf(map(type, items), cls) < len(items):
        return False
    return isfinite(sum(items)) if cls is float else bool(min(items) >= -(1 << 63) and max(items) < 1 << 63)


def _is_plain_field(key: Any, item: Any) -> bool:
    kind = known.tag if (known := known_for(type(item))) else type(item).__name__
    return type(key) is str and key[:1] != "_" and kind in ("str", "int", "float", "bool", "decimal", "uuid", "date")


def _text(text: str) -> Any:
    try:
        text.encode()
    except UnicodeEncodeError:
        parts = _SURROGATE.split(text)
        return {"$": "text", "v": [ord(part) if index % 2 else part for index, part in enumerate(parts)]}
    return text


@per_class
def _name(cls: type) -> str:
    return vars(cls).get("_pramana_name") or class_name(cls)


_METHODS: dict[Any, Callable[[Encoder, Any], Any]] = {
    list: Encoder._list,
    tuple: Encoder._tuple,
    set: Encoder._set,
    frozenset: Encoder._set,
    bytes: Encoder._bytes,
    Shape.ENUM: Encoder._enum,
    Shape.ERROR: Encoder._error,
    Shape.MODEL: Encoder._model,
    Shape.OBJECT: Encoder._object,
    Shape.SUBCLASS: Encoder._subclass,
    Shape.SECRET: Encoder._secret,
    None: Encoder._opaque,
}


@per_class
def _method_for(cls: type) -> Callable[[Encoder, Any], Any]:
    if cls in _METHODS:
        return _METHODS[cls]
    if known := known_for(cls):
        return lambda encoder, value: encoder._known(known, value)
    usual = _METHODS[shape_of(cls)]
    if result := RESULTS.get(cls):
        return lambda encoder, value: encoder._known(result, value) if encoder.whole else usual(encoder, value)
    if is_struct(cls):
        return lambda encoder, value: usual(encoder, value) if encoder.revision >= 3 else encoder._opaque(value)
    if is_entity(cls):
        return lambda encoder, value: encoder._entity(value) if encoder.whole else usual(encoder, value)
    return usual
