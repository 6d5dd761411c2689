"""The replay mode: serves every decision from a trace, performs none, and stops at the first that it cannot serve."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

import orjson

from pramana.capture import served_tree
from pramana.context import Lane, Run
from pramana.seam import Call, Captured, Mode, Perform, Source, Ticket, Wait
from pramana_proto.reads import Site
from pramana_proto.trace import Step, Trace
from pramana_proto.words import Form, Kind, Outcome, Status
from pramana_replayer.replay.cutting_short import way_to_cut_short
from pramana_replayer.replay.differences import explained, unrecorded_in
from pramana_replayer.replay.endings import ended_early, other_result
from pramana_replayer.replay.expected import Expected, expected_steps, label, messages_within
from pramana_replayer.replay.obstacles import why_incomplete
from pramana_replayer.replay.positions import Positions
from pramana_replayer.replay.read_table import ReadTable
from pramana_replayer.replay.served import Entered, Served, ServedWait
from pramana_replayer.replay.serving_table import Miss, ServingTable
from pramana_replayer.replay.turns import LAST, Turn, Turns
from pramana_replayer.replay.verdicts import Divergence, Replayed, Verdict

_MOST_DRIFTS = 20


class Replay(Mode):
    """`finish` gets the verdict at the run's end. `halt` gets it before that, and must not return."""

    def __init__(
        self,
        trace: Trace,
        run: Run,
        finish: Callable[[Replayed], None],
        halt: Callable[[Replayed], NoReturn],
        *,
        ignore_output: bool = False,
    ) -> None:
        self.trace_id, self.given = trace.id, trace.input and served_tree(trace.input.bytes())
        self._trace, self._run, self._finish, self._halt, self._ignore_output = trace, run, finish, halt, ignore_output
        self._lock = threading.RLock()
        self._drifts: dict[str, None] = {}
        self._printed: list[str] = []
        self._served = self._redacted = 0
        self._verdict: Replayed | None = None
        self._held: Divergence | None = None  # a call that is held in case its lane is cut off, as it once was
        self._timers: dict[Lane, list[ServedWait]] = {}
        self.reading: set[Served] = set()  # generators that have not reached their end
        self._unchecked: dict[str, None] = {}
        steps = expected_steps(trace)
        self._first_gap = min((gap.seq for gap in trace.gaps), default=trace.count)
        self._table = ServingTable(steps)
        self._reads = ReadTable(trace, self._drift)
        self._positions = Positions([*(one.lane for one in steps), *(read.lane for read in trace.reads)])
        self._performed = _performed(trace, steps)
        self.turns = Turns(_recorded_turns(trace, steps, self._reads), self._stuck)
        self.turns.when_idle(way_to_cut_short(trace))

    def begin(self, call: Call) -> Ticket:
        found = self._claim(call)
        if found is None:
            self.turns.park(0)
        assert found is not None
        if isinstance(found, Entered):
            found.wait_gate()
        return found

    async def abegin(self, call: Call) -> Ticket:
        await self._let_timers_fire(call.place.lane)
        found = self._claim(call)
        if found is None:
            await self.turns.apark(0)
        assert found is not None
        if isinstance(found, Entered):
            await found.await_gate()
        return found

    def read(self, source: Source, name: str, lane: Lane, site: Site, perform: Perform, *args: Any) -> Any:
        with self._lock:
            lane.active = True
            return self._reads.value(source, name, self._positions.of(lane), site, args)

    def wait(self, name: str, lane: Lane, site: Site, delay: float | None = None) -> Wait:
        with self._lock:
            lane.active = True
            begun = self._reads.take(f"wait {name}", self._positions.of(lane), site)
            if begun is None:
                self.turns.allow(min(delay or 0, 60) if name in ("sleep", "timer") else 0)
                return Wait()
            number, recorded = begun.value
            if delay is not None and delay < (float("inf") if recorded is None else recorded) / 2 - 0.05:
                self._drift(f"the wait at {site} is shorter: {delay:g} s")
            wait = ServedWait(self, self._reads.wait_ends.get(number))
            if name == "timer" and wait.ended:
                self._timers.setdefault(lane, []).append(wait)
            return wait

    def last_wait(self) -> Wait | None:
        return ServedWait(self, None, LAST) if self._run.lanes else None

    def printed(self, text: Captured) -> None:
        self._printed.append(orjson.loads(text.data or b'""'))

    def gap(self, reason: str) -> None:
        self.stop(Divergence(reason), lacking=bool(self._trace.gaps))

    def close(self, outcome: Outcome, result: Captured, detail: str = "") -> None:
        self.turns.when_idle(None)
        with self._lock:
            if self._verdict is None:
                self._reads.report_dropped()
                self._verdict = self._judge(outcome, result, detail)
            self._finish(self._verdict)

    def disown(self) -> None:
        self._lock, self._finish = threading.RLock(), lambda _: None

    def stop(self, *divergences: Divergence, lacking: bool = False) -> NoReturn:
        """With `lacking`, the recording has run out here, which is only a divergence if it is complete."""
        with self._lock:
            if self._verdict is None:
                incomplete = lacking and self._trace.status is not Status.COMPLETE
                self._verdict = self._incomplete() if incomplete else self._result(Verdict.DIVERGED, *divergences)
            self._halt(self._verdict)

    def wait_turn(self, mark: int) -> None:
        self.turns.wait(mark, blocks_loop=bool(self._run.lanes) and asyncio._get_running_loop() is not None)

    def was_cut_off(self, lane: Lane) -> bool:
        """Whether the recording has this lane cancelled, at its next step or after its last."""
        recorded = self._positions.of(lane)[0]
        following = self._table.next_in(recorded)
        cancelled = following and following.step.end and following.outcome == Outcome.CANCELLED
        return recorded in self._reads.cut_off or bool(cancelled)

    def _claim(self, call: Call) -> Ticket | None:
        """None if the recording has this lane cut off before it got so far."""
        with self._lock:
            if self._verdict:
                self._halt(self._verdict)
            if call.input.data is None:
                self.stop(_at(call, call.input.gap), lacking=True)
            position = self._positions.of(call.place.lane)
            found = self._table.claim(call, position[0], concurrent=bool(self._run.lanes))
            if isinstance(found, Miss):
                if position[0] in self._reads.cut_off and self._table.next_in(position[0]) is None:
                    self._held = _at(call, "the recording has no further step here")
                    return None
                beyond = found.expected is None or found.expected.start.seq > self._first_gap
                self.stop(*explained(_at(call, found.reason), found.differences), lacking=beyond)
            if self._reads.wait_ends:
                self.turns.passed(*self._reads.skipped_waits(position))
            return self._ticket(call, found)

    def _ticket(self, call: Call, found: Expected) -> Ticket:
        step, lane, performed = found.step, call.place.lane, found in self._performed
        last = step.start if performed else step.end  # the last of its records that is needed
        if last is None or last.seq > self._first_gap:
            self.stop(_at(call, "the recording does not have its end"), lacking=True)
        if found.enter != call.enter and call.kind is Kind.TOOL:
            self.stop(_at(call, f"it was recorded with enter={found.enter}"))
        if found.site != call.site.identity:
            self._drift(f"{label(step)} moved from {step.site} to {call.site}")
        if call.form == Form.VALUE:
            self._unchecked |= unrecorded_in(call.name, call.input.data)
        self._positions.move(lane, (found.lane, found.epoch))
        self._served, self._redacted = self._served + 1, self._redacted + found.redacted
        lane.epoch, lane.active, lane.backing_off = lane.epoch + 1, True, False
        return (Entered if performed else Served)(self, found, call)

    async def _let_timers_fire(self, lane: Lane) -> None:
        """A timeout that struck before the lane had got to its next step must do so again."""
        if lane not in self._timers:
            return
        following = self._table.next_in(self._positions.of(lane)[0])
        start = following.begins if following else LAST
        timers = self._timers.pop(lane, [])
        self._timers[lane] = [timer for timer in timers if timer.mark > start]
        for timer in timers:
            if timer.mark < start:
                await timer.await_fired()

    def _stuck(self, step: Step | None) -> None:
        if step is None:
            reason = "a call that the recording has cancelled was not cancelled"
            self.stop(self._held or Divergence(reason), lacking=True)
        reason = (
            "the recording has this before what the agent is waiting for: the code changed, or a race went otherwise"
        )
        self.stop(Divergence(reason, str(step.site), label(step)), lacking=step.start.seq > self._first_gap)

    def _judge(self, outcome: Outcome, result: Captured, detail: str) -> Replayed:
        trace = self._trace
        if left := [step for step in self._table.unserved() if step.start.seq < self._first_gap]:
            return self._result(Verdict.DIVERGED, ended_early(trace, left, outcome, result, detail))
        if trace.status is not Status.COMPLETE or trace.result is None:
            return self._incomplete()
        if unread := next((ticket for ticket in self.reading if ticket.has_more), None):
            return self._result(Verdict.DIVERGED, unread.divergence("the recording read more of it"))
        self._unchecked |= unrecorded_in("result", result.data)
        if found := other_result(trace, outcome, result, None if self._ignore_output else "".join(self._printed)):
            return self._result(Verdict.DIVERGED, *found)
        return self._result(Verdict.EQUIVALENT if self._drifts else Verdict.EXACT)

    def _incomplete(self) -> Replayed:
        return replace(self._result(Verdict.INCOMPLETE), divergences=why_incomplete(self._trace))

    def _result(self, verdict: Verdict, *divergences: Divergence) -> Replayed:
        found = Replayed(self.trace_id, verdict, self._trace.open.name, divergences, tuple(self._drifts))
        return replace(found, served=self._served, redacted_matches=self._redacted, unchecked=tuple(self._unchecked))

    def _drift(self, text: str) -> None:
        if len(self._drifts) < _MOST_DRIFTS:
            self._drifts[text] = None


def _at(call: Call, reason: str) -> Divergence:
    return Divergence(reason, str(call.site), f"{call.kind} {call.name}")


def _performed(trace: Trace, steps: list[Expected]) -> set[Expected]:
    """Tools with `enter`, and messages with both ends in the run."""
    return {end for ends in messages_within(trace, steps) for end in ends} | {one for one in steps if one.enter}


def _recorded_turns(trace: Trace, steps: list[Expected], reads: ReadTable) -> list[Turn]:
    turns = [Turn(end.mark) for end in reads.wait_ends.values()]
    previous: dict[str, int] = {}
    for one in steps:
        step = one.step
        delay = (step.start.time_ns - previous.get(one.lane, trace.open.time_ns)) / 1e9
        turns.append(Turn(one.begins, step, min(max(delay, 0), 60)))
        turns += [Turn(mark, step) for mark in (one.takes, *one.delivered) if mark]
        previous[one.lane] = (step.end or step.start).time_ns
    return turns
