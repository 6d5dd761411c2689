"""Serves clock, random and input reads. An added read gets a repeatable stand-in, and shifts no other."""

import linecache
from collections import deque
from collections.abc import Callable
from functools import cache
from random import Random
from typing import Any

import orjson

from pramana.call_site import line_mark
from pramana.capture import served_tree
from pramana.seam import Source
from pramana_proto.reads import Read, Site
from pramana_proto.trace import Trace
from pramana_proto.values import from_tree
from pramana_proto.words import IMPORT_LANE, Kind

Position = tuple[str, int]  # a recorded lane, and how many steps it has started
_LOOK_AHEAD = 64
_BOOKKEEPING = ("wait finish", "wait semaphore", "child process")  # their coming and going says nothing


class ReadTable:
    """Reads are matched within their position, so what is added or dropped between two steps stays there."""

    def __init__(self, trace: Trace, drift: Callable[[str], None]) -> None:
        self._drift = drift
        self._trace_id, self._now = trace.id, trace.open.time_ns / 1e9
        self._reads: dict[tuple[str, int, str], deque[Read]] = {}
        self._latest: dict[str, float] = {}  # of each clock, in seconds
        self._added = 0
        self.wait_ends: dict[int, Read] = {}
        self.cut_off: set[str] = set()  # lanes that were cancelled, or outlived the run
        for read in trace.reads:
            if read.name == "waited":
                self.wait_ends[read.value[0]] = read
            elif read.name == "cut off":
                self.cut_off.add(read.lane)
            else:
                self._reads.setdefault((read.lane, read.epoch, read.name), deque()).append(read)
                if read.kind == Kind.CLOCK and isinstance(read.value, int | float):
                    self._latest.setdefault(read.name, _seconds(read.value))

    def value(self, source: Source, name: str, position: Position, site: Site, args: tuple[Any, ...]) -> Any:
        read = self.take(name, position, site)
        if read is None:
            return self._stand_in(source, name, args)
        if source.kind is Kind.CLOCK:
            self._latest[name] = _seconds(read.value)
        return decoded(source, read)

    def take(self, name: str, position: Position, site: Site) -> Read | None:
        reads = self._reads.get((*position, name))
        read = _choose(reads, site) if reads else None
        if _counts(name, position[0], site):
            if read is None:
                self._drift(f"{_describe(name)} was added at {site}")
            elif read.site.identity != site.identity:
                self._drift(f"{_describe(name)} moved from {read.site} to {site}")
        return read

    def skipped_waits(self, position: Position) -> list[int]:
        """The marks at which the waits ended that were not begun at a position."""
        begun = (read for name in ("wait sleep", "wait timer") for read in self._reads.get((*position, name), ()))
        return [end.mark for read in begun if (end := self.wait_ends.get(read.value[0]))]

    def report_dropped(self) -> None:
        for reads in self._reads.values():
            for read in reads:
                if _counts(read.name, read.lane, read.site):
                    self._drift(f"{_describe(read.name)} at {read.site} was dropped")

    def _stand_in(self, source: Source, name: str, args: tuple[Any, ...]) -> Any:
        # A clock moves on, ever faster, so that a loop that watches it comes to an end.
        self._added += 1
        now = self._latest[name] = self._latest.get(name, self._now) + self._added / 1000
        return source.stand_in(now, Random(f"{self._trace_id} {name} {self._added}"), *args)


def decoded(source: Source, read: Read) -> Any:
    if source.plain:
        return read.value
    return from_tree(served_tree(orjson.dumps(read.value)) if source.kind is Kind.INPUT else read.value)


def _seconds(value: float) -> float:
    return value / 1e9 if isinstance(value, int) else value


def _counts(name: str, lane: str, site: Site) -> bool:
    """Not reads on import, which any module may make, nor a framework's, whose number is its own affair."""
    return lane != IMPORT_LANE and name not in _BOOKKEEPING and bool(site.file or not site.function)


def _describe(name: str) -> str:
    return f"a {name[5:]} wait" if name.startswith("wait ") else f"a read of {name.partition(' ')[0]}"


def _choose(reads: deque[Read], site: Site) -> Read | None:
    first = reads[0].site
    if first.text == site.text and first.function == site.function and first.module == site.module:
        return reads.popleft()
    near = [reads[index] for index in range(min(len(reads), _LOOK_AHEAD))]
    # The same line; else one whose line is gone, so it may have become this one. A line that still stands will come.
    tests: tuple[Callable[[Site], bool], ...] = (
        lambda other: other.text == site.text and other.identity == site.identity,
        lambda other: other.text == site.text and bool(site.text),
        lambda other: other.identity == site.identity and not _still_stands(other, site),
        lambda other: bool(other.file and site.file) and other.module == site.module and not _still_stands(other, site),
    )
    for fits in tests:
        for index, read in enumerate(near):
            if fits(read.site):
                del reads[index]
                return read
    return None


def _still_stands(recorded: Site, live: Site) -> bool:
    return bool(recorded.text) and recorded.text in _lines_of(live.file)


@cache
def _lines_of(file: str) -> set[int]:
    return {line_mark(file, number + 1) for number in range(len(linecache.getlines(file)))}
