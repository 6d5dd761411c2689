"""Libraries' own dicts and lists. They cannot be rebuilt, but their contents can be read and put back.

Both go through the built-in type, so that none of the library's code runs.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from pramana_proto.credential_names import is_credential_variable
from pramana_proto.values.shapes import by_base, per_class

MOST_ITEMS = 10_000  # a larger one is a cache or a table, and would slow every call that it is handed to
# By base class, where the contents are.
_PLACES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("builtins:dict", "builtins:list"), lambda value: value),
    **dict.fromkeys(("collections:UserDict", "collections:UserList"), attrgetter("data")),
    "collections:ChainMap": attrgetter("maps"),
    "argparse:Namespace": vars,
}


@per_class
def place_in(cls: type) -> Callable[[Any], Any] | None:
    """None unless it is such a holder."""
    return by_base(_PLACES, cls)


def contents_of(holder: Any) -> dict[Any, Any] | list[Any] | None:
    """A copy, without what is named like a credential."""
    inner, base = _inside(holder)
    if base.__len__(inner) > MOST_ITEMS:
        return None
    return list.copy(inner) if base is list else without_secrets(base.items(inner))


def refill(holder: Any, contents: Any) -> None:
    inner, base = _inside(holder)
    if base is dict or base is OrderedDict:
        contents |= {name: item for name, item in base.items(inner) if _is_secret(name)}
    base.clear(inner)
    (list.extend if base is list else base.update)(inner, contents)


def without_secrets(fields: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    return {name: item for name, item in fields if not _is_secret(name)}


def _is_secret(name: Any) -> bool:
    return isinstance(name, str) and name.lower() != "key" and is_credential_variable(name.replace("-", "_"))


def _inside(holder: Any) -> tuple[Any, Any]:
    place = place_in(type(holder))
    assert place is not None
    inner = place(holder)
    return inner, OrderedDict if isinstance(inner, OrderedDict) else dict if isinstance(inner, dict) else list
