"""One page of a long list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pramana_proto.errors import UsageError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int  # from 1
    size: int
    more: bool
    total: int | None = None  # None where counting would be slow

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def last(self) -> int | None:
        return None if self.total is None else last_page(self.total, self.size)


def page_of(items: Sequence[T], number: int, size: int) -> Page[T]:
    """A number past the end gives the last page."""
    number = min(number, last_page(len(items), size))
    return Page(items[(number - 1) * size : number * size], number, size, number * size < len(items), len(items))


def last_page(total: int, size: int) -> int:
    return max(-(-total // size), 1)


def page_number(typed: str) -> int:
    typed = typed.strip() or "1"
    if not (typed.isdecimal() and len(typed) < 10 and int(typed)):
        raise UsageError(f"{typed[:40]!r} is not a page number: pages count from 1")
    return int(typed)
