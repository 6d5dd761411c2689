"""What takes the place of a value or class that a replay cannot have."""

from collections import namedtuple
from functools import cache, lru_cache
from typing import Any

from pramana_proto.values.plain import plain


class Inert:
    """An argument that could not be recorded, such as a connection. It has the plain fields that were, and no more."""

    def __init__(self, type_name: str, fields: dict[str, Any] | None = None, shows: Any = None) -> None:
        tree = {"$": "opaque", "type": type_name} | ({} if shows is None else {"shows": shows})
        vars(self).update(fields or {}, _tree=tree)

    def __repr__(self) -> str:
        return f"<unrecorded {self._tree['type']}>"

    def __getattr__(self, name: str) -> Any:
        kind = self.__dict__.get("_tree", {}).get("type")
        raise AttributeError(f"this {kind} was not recorded, so it has no {name!r}: use it inside a @pramana.tool")


@lru_cache(maxsize=256)
def stand_in_tuple(name: str, fields: tuple[str, ...]) -> Any:
    """For a named tuple whose class is made along with it, as a database driver makes one for each query."""
    plain_row = namedtuple("plain_row", fields, rename=True)  # type: ignore[misc]
    return type(name.rpartition(":")[2].rpartition(".")[2], (plain_row,), {"__slots__": (), "_pramana_name": name})


@cache
def stand_in_class(name: str, base: Any = object) -> Any:
    """A class with the name of one that is not imported. Its instances encode as the original's did."""
    module, _, qualified = name.partition(":")
    namespace: dict[str, Any] = {"__module__": module, "__qualname__": qualified, "_pramana_name": name}
    if issubclass(base, BaseException):
        namespace["__str__"] = lambda self: str(plain(self._pramana_tree.get("text")))
    else:
        namespace["__eq__"] = lambda self, other: type(self) is type(other) and vars(self) == vars(other)
        namespace["__hash__"] = lambda self: hash(name)
    return type(qualified.rpartition(".")[2], (base,), namespace)
