"""The part of a trace that an export holds, found by checking the whole chain first."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from pramana_exporter.evidence.witnessed import Checked, checked
from pramana_proto.checkpoint import Leaf
from pramana_proto.errors import DamagedError, UsageError
from pramana_proto.limits import MAX_STEPS


class Source(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def entries(self) -> Callable[[], Iterable[bytes]]: ...


@dataclass(frozen=True, slots=True)
class Scope:
    """Steps `first` to `last`. Without the one it begins with the trace, and without the other it ends with it."""

    first: int | None = None
    last: int | None = None
    withhold: bool = False

    def has(self, step: int) -> bool:
        return (self.first or 0) <= step <= (MAX_STEPS if self.last is None else self.last)

    @property
    def whole(self) -> bool:
        return not self.first and self.last is None


@dataclass(frozen=True, slots=True)
class Excerpt:
    source: Source
    scope: Scope
    first: int  # record numbers, as in a slice
    stop: int
    prev: bytes
    records: int  # of the whole trace, as are the next two
    gaps: int
    erased: bool

    def read(self) -> Iterator[Checked]:
        """Other steps that ran at the same time have records in the range too. Their payloads are withheld."""
        for item in islice(checked(self.source.id, self.source.entries()), self.first, self.stop):
            step = item.record.step if item.record.event in ("start", "end") else 0
            yield item._replace(payload=None) if self.scope.withhold or (step and not self.scope.has(step)) else item


def excerpt(source: Source, scope: Scope, known: Iterable[Leaf]) -> Excerpt:
    first, prev = (None, b"") if scope.first else (0, b"")
    stop = records = gaps = steps = withheld = 0
    try:
        for item in checked(source.id, source.entries(), known):
            record, records = item.record, records + 1
            gaps += record.event == "gap"
            steps += record.event == "start"
            withheld += item.withheld
            chosen = record.event in ("start", "end") and scope.has(record.step)
            if chosen and first is None:
                first, prev = record.seq, record.prev
            if chosen or scope.last is None:
                stop = records
    except DamagedError as error:
        raise DamagedError(f"trace {source.id} is broken, so nothing was exported: {error}") from error
    if first is None or not stop:
        raise UsageError(f"trace {source.id} has {steps} steps, and none of them is within --from and --to")
    return Excerpt(source, scope, first, stop, prev, records, gaps, bool(withheld))
