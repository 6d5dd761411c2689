"""The record mode: performs every decision and emits it as a span, before the agent sees its result."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import count
from math import isfinite
from os import urandom
from time import time_ns
from typing import Any, Protocol, TypeVar

from pramana import context
from pramana.capture import Snapshot, within_limit
from pramana.context import IMPORTING, NOWHERE, Lane, Run
from pramana.held import Held
from pramana.placeholders import secrets
from pramana.prologue import MOST_IMPORT_READS, Prologue, Row
from pramana.seam import Call, Captured, Mode, Opening, Source, Ticket, Wait
from pramana.twins import Twins
from pramana_proto import attributes as a
from pramana_proto import reads
from pramana_proto.limits import MAX_STEPS, MIB
from pramana_proto.reads import Site
from pramana_proto.warning import warn_once
from pramana_proto.words import NESTED_RUN, ROOT_LANE, Event, Kind, Outcome, Pace, RunKind

LONG_PROCESS_RUN = 20_000  # steps
_READS_PER_SPAN = 2_000
_END_FIELDS = {field: name for name, field in a.FIELDS.items()}

F = TypeVar("F", bound=Callable[..., Any])


class Pipeline(Protocol):
    def emit(self, attributes: dict[str, Any], time_ns: int) -> None: ...

    def close(self, attributes: dict[str, Any], time_ns: int) -> tuple[int, bytes]:
        """Emit a closing record, and return the count and head of its chain."""

    def head(self, trace_id: str) -> tuple[int, bytes]:
        """The same, so far, for a trace that is open."""


class Recording:
    """The driver that records each run of this process."""

    def __init__(self, pipeline: Pipeline, settings: dict[str, Any]) -> None:
        self.pipeline = pipeline
        self.settings = settings  # attributes of every opening record
        self.prologue = Prologue()
        self.prelude = ""  # the process's own trace, if it has one: it holds the steps taken at start-up

    def open(self, opening: Opening, run: Run) -> Mode:
        return Recorder(self, opening, run)


def _never_raises(fallback: Callable[[], Any]) -> Callable[[F], F]:
    """A fault of the recorder's own is a gap and a warning, and never the agent's exception."""

    def decorate(method: Any) -> Any:
        def guarded(self: "Recorder", *args: Any) -> Any:
            try:
                return method(self, *args)
            except Exception as error:
                warn_once(reason := f"the recorder failed in {method.__name__}: {type(error).__name__}")
                with suppress(Exception):
                    self.gap(reason)
                return fallback()

        return guarded

    return decorate


class Recorder(Mode):
    def __init__(self, recording: Recording, opening: Opening, run: Run) -> None:
        self.trace_id = urandom(16).hex()
        self._recording, self._opening, self._run = recording, opening, run
        self.lanes = run.lanes  # that are going beside the root
        self._prologue, self._started = recording.prologue, time_ns()
        self._lock = threading.RLock()
        self._ticks, self._steps, self._waits = count(1), count(1), count(1)
        self._reads: list[Row] = []
        if opening.kind is not RunKind.SCRIPT:
            recording.prologue.early_reads_left = 0
        self._input_size = 0  # of those reads
        self._copied = 0  # of the prologue
        self._unfinished: dict[int, _Step] = {}
        self._noted: set[tuple[str, str]] = set()
        self._credentials: list[str] = []
        self._held: Held | None = Held()
        self._closed = False
        self._twins = Twins(opening, self.trace_id, recording.pipeline.head)
        if not opening.automatic:
            self._open()

    @_never_raises(Ticket)
    def begin(self, call: Call) -> Ticket:
        place, site = call.place, call.site
        with self._lock:
            if self._closed:
                warn_once(f"{call.kind} {call.name} was called just as its run ended, and is not recorded")
                return Ticket()
            if self._held and not call.nested_run:
                self._open()
            if (number := next(self._steps)) >= LONG_PROCESS_RUN and not self._may_grow(number):
                return Ticket()
            self._flush_reads()
            if not place.hidden:
                place.lane.epoch += 1
                place.lane.active = True
            shared = {a.KIND: call.kind, a.NAME: call.name, a.STEP: number, a.FORM: call.form, a.LANE: place.lane.id}
            if not self._held:
                shared[a.OTEL_TRACE_ID], shared[a.OTEL_PARENT_ID] = self._twins.begin(call, number)
            if place.agent:
                shared[a.AGENT] = place.agent
            if call.kind is not Kind.TOOL:
                shared |= {a.MODEL: call.model, a.PROVIDER: call.provider, a.PEER: call.peer}
            start = shared | {a.MODULE: site.module, a.FUNCTION: site.function, a.FILE: site.file, a.LINE: site.line}
            if place.step or call.read_only or call.enter:
                start |= {a.PARENT: place.step, a.READ_ONLY: call.read_only, a.ENTER: call.enter}
            if call.nested_run:
                start[a.DETAIL] = NESTED_RUN
            start[a.MARKS] = (4 * next(self._ticks),)
            step = self._unfinished[number] = _Step(self, number, shared)
            self._emit(Event.START, start, call.input, step)
        return step

    @_never_raises(lambda: None)
    def finish(self, step: "_Step", outcome: Outcome, output: Captured, fields: dict[str, Any]) -> None:
        with self._lock:
            if self._unfinished.pop(step.number, None):
                end = step.shared | {a.OUTCOME: outcome, a.MARKS: (*step.marks, step.mark())}
                for field, value in fields.items():
                    end[_END_FIELDS[field]] = value
                self._emit(Event.END, end, output, step)
                self._twins.finish(step.number, outcome, fields)

    def read(self, source: Source, name: str, lane: Lane, site: Site, perform: Callable[..., Any], *args: Any) -> Any:
        value = tree = perform(*args)
        if (kind := source.kind) is Kind.INPUT:
            tree = self._input_tree(value)
        elif not (source.plain or (type(value) is float and isfinite(value))):
            tree = Snapshot().take(value)
        lane.active = True
        self._add_read((kind, name, site, lane.id, lane.epoch, tree, 0))
        if lane is IMPORTING or (self._prologue.early_reads_left and lane.id == ROOT_LANE and kind is not Kind.INPUT):
            self._prologue.remember(kind, name, site, tree, imported=lane is IMPORTING)
        return value

    def wait(self, name: str, lane: Lane, site: Site, delay: float | None = None) -> Wait:
        number, lane.active = next(self._waits), True
        self._add_read((Kind.CLOCK, f"wait {name}", site, lane.id, lane.epoch, [number, delay], 0))
        return _Wait(self, number, lane)

    def settle(self, number: int, lane: Lane, value: Any) -> None:
        # A timer can race the last lane even after that has ended, while its result is on its way to whoever waits.
        mark = self.mark(racing=bool(self.lanes) or asyncio._get_running_loop() is not None)
        self._add_read((Kind.CLOCK, "waited", NOWHERE, lane.id, lane.epoch, [number, value], mark))

    def mark(self, *, racing: bool) -> int:
        pace = Pace.AT_ONCE
        if racing:
            loop = asyncio._get_running_loop()
            pace = (
                Pace.CROWDED
                if loop and (getattr(loop, "_ready", True) or getattr(loop, "_stopping", True))
                else Pace.WAITED
            )
        return 4 * next(self._ticks) + pace

    def nested(self, step: int, trace_id: str) -> None:
        if outer := self._unfinished.get(step):
            outer.shared[a.LINK] = trace_id

    def cut_off(self, lane: Lane) -> None:
        self._add_read((Kind.CLOCK, "cut off", NOWHERE, lane.id, lane.epoch, None, 0))

    def printed(self, text: Captured) -> None:
        with self._lock:
            self._emit(Event.OUTPUT, {}, text)

    def gap(self, reason: str) -> None:
        with self._lock:
            self._emit(Event.GAP, {a.DETAIL: reason})

    def note(self, topic: str, text: str) -> None:
        with self._lock:
            if (topic, text) not in self._noted and len(self._noted) < 100:
                self._noted.add((topic, text))
                self._emit(Event.NOTE, {a.NAME: topic, a.DETAIL: text})

    def agent(self, name: str) -> AbstractContextManager[object]:
        return self._twins.agent(name)

    @_never_raises(lambda: None)
    def close(self, outcome: Outcome, result: Captured, detail: str = "") -> None:
        with self._lock:
            if self._held:
                self._held.close()
            elif not self._closed:
                self._abandon_unfinished()
                self._copy_prologue()
                self._flush_reads()
                if result.gap:
                    self.gap(f"the run's result: {result.gap}")
                closing = self._with_payload(Event.CLOSE, {a.OUTCOME: outcome, a.DETAIL: detail}, result)
                self._twins.close(outcome, detail, *self._recording.pipeline.close(closing, time_ns()))
            self._closed = True

    def disown(self) -> None:
        self._lock, self._closed = threading.RLock(), True

    def _open(self) -> None:
        if self._opening.completed:
            self._opening = self._opening.completed()
            self._twins.rename(self._opening.name)
        held, self._held, opening, site = self._held, None, self._opening, self._opening.site
        assert held is not None
        link = opening.link or self._recording.prelude
        if opening.kind is RunKind.SCRIPT or self._run is context.process:
            self._recording.prelude = self.trace_id
        first = self._recording.settings | {a.KIND: opening.kind, a.NAME: opening.name, a.LINK: link}
        first |= {a.MODULE: site.module, a.FUNCTION: site.function, a.FILE: site.file, a.LINE: site.line}
        first[a.OTEL_TRACE_ID], first[a.OTEL_PARENT_ID] = self._twins.open()
        self._recording.pipeline.emit(self._with_payload(Event.OPEN, first, opening.input), self._started)
        for attributes, at in held:
            self._recording.pipeline.emit(attributes, at)
        held.close()
        if reason := held.lost or (opening.input.gap and f"the run's input: {opening.input.gap}"):
            self.gap(reason)
        self._copy_prologue()

    def _abandon_unfinished(self) -> None:
        for step in tuple(self._unfinished.values()):
            if step.cut_short:
                step.cut_short()
            else:
                step.finish(Outcome.CANCELLED, Captured(None), detail="still going as the run ended")

    def _may_grow(self, number: int) -> bool:
        if number == LONG_PROCESS_RUN and self._opening.kind is RunKind.SCRIPT and not self._held:
            warn_once(
                f"this process is one run of {number} steps so far. For a trace per task, name the function that "
                "handles one in PRAMANA_RUNS=module:function, or put @pramana.run on it"
            )
        if number == MAX_STEPS + 1:
            self.gap(f"the run is past the limit of {MAX_STEPS} steps")
        return number <= MAX_STEPS

    def _emit(
        self, event: Event, attributes: dict[str, Any], payload: Captured | None = None, step: Any = None
    ) -> None:
        if self._closed:
            return
        if payload and payload.gap:
            # Before the record itself, so that a crash in between cannot leave the loss unmarked.
            what = f"{step.shared[a.KIND]} {step.shared[a.NAME]}" if step else f"the {event}"
            self._emit(Event.GAP, {a.DETAIL: f"{what}: {payload.gap}", a.STEP: step.number if step else 0})
        attributes = self._with_payload(event, attributes, payload)
        if self._held:
            self._held.add(attributes, time_ns())
        else:
            if event is Event.GAP:
                warn_once(f"a trace has a gap: {attributes[a.DETAIL]}")
            self._recording.pipeline.emit(attributes, time_ns())

    def _with_payload(self, event: Event, attributes: dict[str, Any], payload: Captured | None) -> dict[str, Any]:
        attributes[a.TRACE_ID], attributes[a.EVENT] = self.trace_id, event
        if payload and payload.data is not None:
            attributes[a.PAYLOAD] = payload.data
            if payload.redacted:
                attributes[a.REDACTED] = True
        if secrets.credentials is not self._credentials and not self._held:
            attributes[a.CREDENTIALS] = self._credentials = secrets.credentials
        return attributes

    def _input_tree(self, value: Any) -> Any:
        snapshot = Snapshot()
        captured = snapshot.payload(snapshot.take(value))
        if captured.gap:
            self.gap(f"the script's input: {captured.gap}")
        self._input_size += len(captured.data or b"")
        return reads.verbatim(captured.data or b"null")

    def _add_read(self, row: Row) -> None:
        self._reads.append(row)
        if len(self._reads) >= _READS_PER_SPAN or self._input_size > MIB:
            self._flush_full_batch()

    @_never_raises(lambda: None)
    def _flush_full_batch(self) -> None:
        with self._lock:
            self._flush_reads()

    def _flush_reads(self) -> None:
        if self._reads:
            batch, self._input_size = self._reads[:], 0
            del self._reads[: len(batch)]  # not cleared: other threads may be adding to it
            self._emit(Event.READS, {}, within_limit(reads.pack(batch)))

    def _copy_prologue(self) -> None:
        """At the start, and again at the end for modules that were first imported during the run."""
        if self._opening.kind is not RunKind.SCRIPT:
            if self._prologue.overflowed and not self._copied:
                self.gap(f"modules made more than {MOST_IMPORT_READS} clock and random reads on import")
            rows = self._prologue.rows[self._copied :]
            self._copied += len(rows)
            self._reads += rows


class _Step(Ticket):
    def __init__(self, recorder: Recorder, number: int, shared: dict[str, Any]) -> None:
        self._recorder, self.number, self.shared = recorder, number, shared
        self.marks: list[int] = []
        self._lanes = recorder.lanes
        self._probe: asyncio.Handle | None = None
        self._waited = True

    def expect(self) -> None:
        # Whether the lane really gives way to others shows in whether the loop gets round to this callback.
        if self._lanes and (loop := asyncio._get_running_loop()):
            self._waited, self._probe = False, loop.call_soon(setattr, self, "_waited", True)

    def piece(self) -> None:
        self.marks.append(self.mark() if self._lanes else 0)

    def mark(self) -> int:
        if self._probe:
            self._probe.cancel()
        waited, self._waited, self._probe = self._waited, True, None
        return self._recorder.mark(racing=waited and bool(self._lanes))

    def finish(self, outcome: Outcome, output: Captured, **fields: Any) -> None:
        self._recorder.finish(self, outcome, output, fields)


class _Wait(Wait):
    def __init__(self, recorder: Recorder, number: int, lane: Lane) -> None:
        self._recorder, self._number, self._lane = recorder, number, lane

    def settle(self, value: Any = None) -> None:
        self._recorder.settle(self._number, self._lane, value)
