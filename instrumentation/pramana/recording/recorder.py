"""The record mode: performs every decision and emits it as a span, before the agent sees its result."""

import threading
from asyncio import Handle, _get_running_loop
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import count
from os import urandom
from typing import Any

from pramana import context
from pramana.capture import Snapshot, within_limit
from pramana.context import IMPORTING, NOWHERE, Lane, Run
from pramana.recording import about
from pramana.recording.prologue import MOST_IMPORT_READS, Prologue, Row
from pramana.recording.run_spans import NOTHING, Journal, RunSpans
from pramana.recording.twins import Twins
from pramana.seam import Call, Captured, Mode, Opening, Perform, Source, Ticket, Wait
from pramana_proto import reads
from pramana_proto.limits import MAX_STEPS, MIB
from pramana_proto.reads import Site
from pramana_proto.signals import let_through
from pramana_proto.span import NO_IDS, About
from pramana_proto.warning import warn_once
from pramana_proto.words import ROOT_LANE, Event, Kind, Outcome, Pace, RunKind

LONG_PROCESS_RUN = 20_000  # steps
_READS_PER_SPAN = 2_000
_NUMBERS, _LARGE = (float, int), 1e18  # up to there, they are their own value trees
_INPUT, _RETURNED = Kind.INPUT, Outcome.RETURNED  # Python 3.11 is slow to look up an enum's member


class Recording:
    """The driver that records each run of this process. `journal` is asked for as each trace opens, with its id."""

    def __init__(self, journal: Callable[[str], Journal], settings: dict[str, Any]) -> None:
        self.journal = journal
        self.about = About(Event.OPEN, **settings)
        self.prologue = Prologue()
        self.prelude = ""  # the process's own trace, if it has one: it holds the steps taken at start-up

    def open(self, opening: Opening, run: Run) -> Mode:
        return Recorder(self, opening, run)


class Recorder(Mode):
    """A fault of its own is a gap and a warning, and never the agent's exception."""

    def __init__(self, recording: Recording, opening: Opening, run: Run) -> None:
        self.trace_id = urandom(16).hex()
        self._recording, self._opening = recording, opening
        self.lanes = run.lanes  # that are going beside the root
        self.lock = threading.RLock()
        self.spans, self.twins = RunSpans(self.trace_id), Twins(opening, self.trace_id)
        self.ticks, self._steps, self._waits = count(4, 4), count(1), count(1)
        self.unfinished: dict[int, _Step] = {}
        self._reads: list[Row] = []
        self._input_size = 0  # of those reads
        self._prologue, self._copied = recording.prologue, 0
        self._noted: set[tuple[str, str]] = set()
        if opening.kind is not RunKind.SCRIPT:
            recording.prologue.early_reads_left = 0
        if not opening.automatic:
            try:
                self._open()
            except Exception as error:
                self.failed(error)

    def begin(self, call: Call) -> Ticket:
        spans, place, lane = self.spans, call.place, call.place.lane
        try:
            with self.lock:
                if spans.closed:
                    warn_once(f"{call.kind} {call.name} was called just as its run ended, and is not recorded")
                    return Ticket()
                if spans.held is not None and not call.nested_run:
                    self._open()
                if (number := next(self._steps)) >= LONG_PROCESS_RUN and not self._may_grow(number):
                    return Ticket()
                if self._reads:
                    self._flush_reads()
                if not place.hidden:
                    lane.epoch += 1
                    lane.active = True
                start, end = about.step(
                    call.kind, call.name, call.form, lane.id, place.agent, call.model, call.provider, call.peer,
                    call.site, place.step, call.read_only, call.enter, call.nested_run,
                )  # fmt: skip
                ids = self.twins.begin(call, number) if spans.held is None else NO_IDS
                step = self.unfinished[number] = _Step(self, number, end, ids)
                spans.emit(start, call.input, number, (next(self.ticks),), ids)
                return step
        except Exception as error:
            self.failed(error)
            return Ticket()

    def read(self, source: Source, name: str, lane: Lane, site: Site, perform: Perform, *args: Any) -> Any:
        value = tree = args[0] if perform is None else perform(*args)
        kind, lane.active = source.kind, True
        if not source.plain:
            if kind is _INPUT:
                tree = self._input_tree(value)
            elif not (type(value) in _NUMBERS and -_LARGE < value < _LARGE):
                tree = Snapshot().take(value)
        self._reads.append((kind, name, site, lane.id, lane.epoch, tree, 0))
        if len(self._reads) >= _READS_PER_SPAN or self._input_size > MIB:
            self._write_reads()
        if lane is IMPORTING or (self._prologue.early_reads_left and lane.id == ROOT_LANE and kind is not _INPUT):
            self._prologue.remember(kind, name, site, tree, imported=lane is IMPORTING)
        return value

    def wait(self, name: str, lane: Lane, site: Site, delay: float | None = None) -> Wait:
        number, lane.active = next(self._waits), True
        self._add_read((Kind.CLOCK, f"wait {name}", site, lane.id, lane.epoch, [number, delay], 0))
        return _Wait(self, number, lane)

    def settle(self, number: int, lane: Lane, value: Any) -> None:
        # A timer can race the last lane even after that has ended, while its result is on its way to whoever waits.
        mark = next(self.ticks) + (_pace_of_race() if self.lanes or _get_running_loop() else Pace.AT_ONCE)
        self._add_read((Kind.CLOCK, "waited", NOWHERE, lane.id, lane.epoch, [number, value], mark))

    def nested(self, step: int, trace_id: str) -> None:
        if outer := self.unfinished.get(step):
            outer.end = outer.end.adding(link=trace_id)

    def cut_off(self, lane: Lane) -> None:
        self._add_read((Kind.CLOCK, "cut off", NOWHERE, lane.id, lane.epoch, None, 0))

    def printed(self, text: Captured) -> None:
        with self.lock:
            self.spans.emit(about.OUTPUT, text)

    def gap(self, reason: str) -> None:
        with self.lock:
            self.spans.gap(reason)

    def failed(self, error: Exception) -> None:
        let_through(error)
        warn_once(reason := f"the recorder failed: {type(error).__name__}")
        with suppress(Exception):
            self.gap(reason)

    def note(self, topic: str, text: str) -> None:
        with self.lock:
            if (topic, text) not in self._noted and len(self._noted) < 100:
                self._noted.add((topic, text))
                self.spans.emit(About(Event.NOTE, name=topic, detail=text))

    def agent(self, name: str) -> AbstractContextManager[object]:
        return self.twins.agent(name)

    def close(self, outcome: Outcome, result: Captured, detail: str = "") -> None:
        with self.lock:
            try:
                if self.spans.held is not None:
                    self.spans.held.close()
                elif not self.spans.closed:
                    self._abandon_unfinished()
                    self._copy_prologue()
                    self._flush_reads()
                    self.spans.emit(about.close(outcome, detail), result)
                    self.twins.close(outcome, detail)
            except Exception as error:
                self.failed(error)
            finally:
                self.spans.closed = True

    def disown(self) -> None:
        self.lock, self.spans.closed = threading.RLock(), True

    def _open(self) -> None:
        recording, journal = self._recording, self._recording.journal(self.trace_id)
        if self._opening.completed:
            self._opening = self._opening.completed()
            self.twins.rename(self._opening.name)
        opening, link = self._opening, self._opening.link or recording.prelude
        first = about.opening(recording.about, opening.kind, opening.name, link, opening.site)
        if opening.kind is RunKind.SCRIPT or (context.process and context.process.mode is self):
            recording.prelude = self.trace_id
        self.spans.open(journal, first, opening.input, self.twins.open())
        self.twins.chain = self.spans.chain
        self._copy_prologue()

    def _abandon_unfinished(self) -> None:
        for step in tuple(self.unfinished.values()):
            if step.cut_short:
                step.cut_short()
            else:
                step.finish(Outcome.CANCELLED, NOTHING, detail="still going as the run ended")

    def _may_grow(self, number: int) -> bool:
        if number == LONG_PROCESS_RUN and self._opening.kind is RunKind.SCRIPT and self.spans.held is None:
            warn_once(
                f"this process is one run of {number} steps so far. For a trace per task, name the function that "
                "handles one in PRAMANA_RUNS=module:function, or put @pramana.run on it"
            )
        if number == MAX_STEPS + 1:
            self.gap(f"the run is past the limit of {MAX_STEPS} steps")
        return number <= MAX_STEPS

    def _input_tree(self, value: Any) -> Any:
        snapshot = Snapshot()
        captured = snapshot.payload(snapshot.take(value))
        if captured.gap:
            self.gap(f"the script's input: {captured.gap}")
        self._input_size += len(captured.data or b"")
        return reads.verbatim(captured.data or b"null")

    def _add_read(self, row: Row) -> None:
        self._reads.append(row)
        if len(self._reads) >= _READS_PER_SPAN:
            self._write_reads()

    def _write_reads(self) -> None:
        with self.lock:
            try:
                self._flush_reads()
            except Exception as error:
                self.failed(error)

    def _flush_reads(self) -> None:
        if self._reads:
            batch, self._input_size = self._reads[:], 0
            del self._reads[: len(batch)]  # not cleared: other threads may be adding to it
            self.spans.emit(about.READS, within_limit(reads.pack(batch)))

    def _copy_prologue(self) -> None:
        """At the start, and again at the end for modules that were first imported during the run."""
        if self._opening.kind is not RunKind.SCRIPT:
            if self._prologue.overflowed and not self._copied:
                self.gap(f"modules made more than {MOST_IMPORT_READS} clock and random reads on import")
            rows = self._prologue.rows[self._copied :]
            self._copied += len(rows)
            self._reads += rows


def _pace_of_race() -> Pace:
    loop = _get_running_loop()
    crowded = loop and (getattr(loop, "_ready", True) or getattr(loop, "_stopping", True))
    return Pace.CROWDED if crowded else Pace.WAITED


class _Step(Ticket):
    _probe: Handle | None = None
    _waited = True

    def __init__(self, recorder: Recorder, number: int, end: About, ids: tuple[str, str]) -> None:
        self._recorder, self.rivals, self.number, self.end, self._ids = recorder, recorder.lanes, number, end, ids
        self._marks: list[int] = []

    def expect(self) -> None:
        # Whether the lane really gives way to others shows in whether the loop gets round to this callback.
        if self.rivals and (loop := _get_running_loop()):
            self._waited, self._probe = False, loop.call_soon(setattr, self, "_waited", True)

    def piece(self, number: int) -> None:
        self._marks += [0] * (number - len(self._marks))
        self._marks.append(next(self._recorder.ticks) + self._pace() if self.rivals else 0)

    def finish(
        self, outcome: Outcome, output: Captured, tokens: tuple[int, int] | None = None, pieces: int = 0, **fields: Any
    ) -> None:
        recorder, number, marks = self._recorder, self.number, self._marks
        try:
            with recorder.lock:
                if recorder.unfinished.pop(number, None) is not None:
                    if pieces:
                        marks += [0] * (pieces - len(marks))
                    marks.append(next(recorder.ticks) + (self._pace() if self.rivals or self._probe else 0))
                    end = self.end if outcome is _RETURNED and not fields else about.end(self.end, outcome, **fields)
                    recorder.spans.emit(end, output, number, marks, self._ids, tokens)
                    if recorder.twins.steps:
                        recorder.twins.finish(number, outcome, fields.get("detail", ""), tokens)
        except Exception as error:
            recorder.failed(error)

    def _pace(self) -> Pace:
        if self._probe:
            self._probe.cancel()
        waited, self._waited, self._probe = self._waited, True, None
        return _pace_of_race() if waited and self.rivals else Pace.AT_ONCE


class _Wait(Wait):
    def __init__(self, recorder: Recorder, number: int, lane: Lane) -> None:
        self._recorder, self._number, self._lane = recorder, number, lane

    def settle(self, value: Any = None) -> None:
        self._recorder.settle(self._number, self._lane, value)
