"""A trace as its readers see it: the checked chain, folded into steps and reads.

Payloads of the `value` form are value trees (see `pramana_proto.values`):

- A tool's input is `{argument: value}`. A message's is `{"payload": value}` for a send and `{}` for a receive.
- A step's output has `value` or `error`, `items` if it was a generator, and `changed` for arguments that it changed.
- A run's input is `{"argv": [...]}` for a script, with any `terminal`, and `{argument: value}` for a function.
- A run's result has `value` or `error`. A script's value is its exit code, and what it printed is under `stdout`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson

from pramana_proto import reads
from pramana_proto.chain import ChainReader
from pramana_proto.delta import SLOTS, patch
from pramana_proto.errors import ChainError, DamagedError
from pramana_proto.reads import Read, Site
from pramana_proto.v1.record_pb2 import Entry, Record
from pramana_proto.words import Event, Status

_KEPT_WHOLE = 2 * SLOTS


class Payload:
    """A payload that is rebuilt when asked for, since a conversation's requests are quadratic in all."""

    __slots__ = ("_base", "_copies", "_data", "_rebuilt", "_replaces_base", "_whole")

    def __init__(self, entry: Entry, base: "Payload | None", rebuilt: "dict[Payload, None]") -> None:
        """`rebuilt` is shared by a trace's payloads, and has those that are being kept whole, the newest last."""
        self._data, self._base, self._rebuilt = entry.data, base, rebuilt
        self._copies, self._replaces_base = (tuple(entry.copies), entry.slot == entry.base) if base else ((), False)
        self._whole = None if base else self._data

    def bytes(self) -> bytes:
        """Quickest in the trace's order: only the latest payload of each of a few lines of deltas stays rebuilt."""
        pending, known = [], self
        while (whole := known._whole) is None:
            pending.append(known)
            assert known._base is not None
            known = known._base
        if pending:
            for link in reversed(pending):
                whole = patch(whole, link._data, link._copies)
            self._whole, self._rebuilt[self] = whole, None
            if known in self._rebuilt:
                del self._rebuilt[known]
                if pending[-1]._replaces_base:
                    known._whole = None
                else:  # another line has branched off, and this one may yet go on
                    self._rebuilt[known] = None
            if len(self._rebuilt) > _KEPT_WHOLE:
                del self._rebuilt[oldest := next(iter(self._rebuilt))]
                oldest._whole = None
        return whole

    def tree(self) -> Any:
        try:
            return orjson.loads(self.bytes())
        except ValueError as error:
            raise DamagedError("a payload is not a value") from error


@dataclass(slots=True, eq=False)
class Step:
    """A model, tool or message decision. A payload is None if it was erased, withheld or lost to a gap."""

    start: Record
    input: Payload | None
    end: Record | None = None  # None if the process died during the step
    output: Payload | None = None

    @property
    def number(self) -> int:
        return self.start.step

    @property
    def site(self) -> Site:
        return site_of(self.start)


def site_of(record: Record) -> Site:
    return Site(record.module, record.function, record.file, record.line)


@dataclass(eq=False)
class Trace:
    id: str
    open: Record = field(default_factory=Record)
    input: Payload | None = None
    steps: list[Step] = field(default_factory=list)  # in the order in which they started
    gaps: list[Record] = field(default_factory=list)
    notes: list[Record] = field(default_factory=list)
    close: Record | None = None
    credentials: list[str] = field(default_factory=list)
    batches: list[tuple[Record, Payload]] = field(default_factory=list)  # of reads
    count: int = 0  # of the records that were checked
    head: bytes = b""
    erased: int = 0  # payloads that were erased or withheld
    broken: ChainError | None = None  # where the chain stops checking; nothing after it is here
    _printed: list[Payload] = field(default_factory=list)
    _result: Payload | None = None

    @property
    def status(self) -> Status:
        if self.broken or self.gaps:
            return Status.INCOMPLETE
        return Status.COMPLETE if self.close else Status.OPEN

    @cached_property
    def reads(self) -> list[Read]:
        return [read for _, batch in self.batches for read in reads.unpack(batch.bytes())]

    @cached_property
    def result(self) -> dict[str, Any] | None:
        """The run's result as a value tree, with all that a script printed."""
        if self._result is None:
            return None
        result: dict[str, Any] = self._result.tree()
        if self._printed:
            result["stdout"] = "".join(piece.tree() for piece in self._printed) + result["stdout"]
        return result


def read_trace(trace_id: str, entries: Iterable[bytes]) -> Trace:
    """Check a trace's serialised entries, given in order, and fold them up to the first break."""
    trace, chain = Trace(trace_id), ChainReader(trace_id)
    slots: dict[int, Payload] = {}
    rebuilt: dict[Payload, None] = {}
    started: dict[int, Step] = {}
    try:
        for _, entry, record, whole in chain.read(entries):
            trace.erased += whole is None and bool(record.digest)
            _fold(trace, started, record, None if whole is None else _payload(entry, slots, rebuilt))
    except ChainError as error:
        trace.broken = error
    trace.count, trace.head = chain.count, chain.head
    return trace


def _payload(entry: Entry, slots: dict[int, Payload], rebuilt: dict[Payload, None]) -> Payload:
    payload = Payload(entry, slots.get(entry.base), rebuilt)
    if entry.slot:
        slots[entry.slot] = payload
    return payload


def _fold(trace: Trace, started: dict[int, Step], record: Record, payload: Payload | None) -> None:
    if record.credentials:
        trace.credentials = list(record.credentials)
    match record.event:
        case Event.START:
            started[record.step] = Step(record, payload)
            trace.steps.append(started[record.step])
        case Event.END if step := started.pop(record.step, None):
            step.end, step.output = record, payload
        case Event.READS if payload:
            trace.batches.append((record, payload))
        case Event.OUTPUT if payload:
            trace._printed.append(payload)
        case Event.GAP:
            trace.gaps.append(record)
        case Event.NOTE:
            trace.notes.append(record)
        case Event.OPEN:
            trace.open, trace.input = record, payload
        case Event.CLOSE:
            trace.close, trace._result = record, payload
