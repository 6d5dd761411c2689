"""How a type is described in plainer values and rebuilt from them."""

import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

# While a tree is rebuilt: how the application can import what is missing.
loading: ContextVar[Callable[[], object]] = ContextVar("loading")

Columns = Iterable[tuple[Any, Iterable[Any]]]  # each name with its cells


class NotImportedError(LookupError):
    pass


class Known(NamedTuple):
    tag: str
    describe: Callable[[Any], Any]  # to a simpler value, which is encoded in turn; NotImplemented if it cannot be
    rebuild: Callable[[Any], Any]
    credentials: Callable[[Any], Iterable[str]] | None = None  # that the value holds and its description leaves out
    revision: int = 0  # before which it was opaque, or had the `older` description
    older: Callable[[Any], Any] | None = None
    columns: Callable[[Any], Columns] | None = None  # where the description parts its values from their names


def row_columns(names: Iterable[Any], row: Iterable[Any]) -> Columns:
    return zip(names, zip(row), strict=False)


def exactly(cls: type, part: Any) -> Any:
    """Above all, no range in the place of a list: a few bytes of a trace would unfold into gigabytes."""
    if type(part) is not cls:
        raise TypeError(f"a {type(part).__name__} is in the place of a {cls.__name__}")
    return part


def library(name: str) -> Any:
    if name not in sys.modules:
        loading.get()()
    if name not in sys.modules:
        raise NotImportedError(f"{name} is not imported: import it at the top of your module")
    return sys.modules[name]


def made_from(simpler: type, tag: str, module: str, name: str, describe: Callable[[Any], Any] | None = None) -> Known:
    """A library's class whose constructor takes the value as a built-in type."""
    return Known(
        tag, describe or simpler, lambda given: getattr(library(module), name)(exactly(simpler, given)), revision=3
    )
