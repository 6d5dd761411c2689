"""The replay mode: serves every decision from a trace, performs none, and stops at the first that it cannot serve."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, NoReturn

import orjson

from pramana.capture import served_tree
from pramana.context import Lane, Run
from pramana.seam import Call, Captured, Mode, Source, Ticket, Wait
from pramana_proto.reads import Site
from pramana_proto.trace import Step, Trace, site_of
from pramana_proto.words import Kind, Outcome, RunKind, Status
from pramana_replayer.replay.differences import Difference, differences, shown, within_json
from pramana_replayer.replay.obstacles import why_incomplete
from pramana_replayer.replay.positions import Positions
from pramana_replayer.replay.read_table import ReadTable
from pramana_replayer.replay.served import Entered, Served, ServedWait, delivered_marks
from pramana_replayer.replay.serving_table import Asked, Match, Miss, ServingTable, label, visible_steps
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
        self._unrecorded: Divergence | None = None  # a call that is held in case its lane is cut off, as it once was
        self._timers: dict[Lane, list[ServedWait]] = {}
        self.reading: set[Served] = set()  # generators that have not reached their end
        steps = visible_steps(trace)
        self._first_gap = min((gap.seq for gap in trace.gaps), default=trace.count)
        self._table = ServingTable(steps)
        self._reads = ReadTable(trace, self._drift)
        self._positions = Positions([*(step.start.lane for step in steps), *(read.lane for read in trace.reads)])
        receives = [step.end.link for step in steps if step.end and step.start.kind == Kind.MESSAGE]
        sends = {f"{trace.id}:{step.number}" for step in steps if step.start.kind == Kind.MESSAGE}
        self._within_run = sends.intersection(receives)  # messages with both ends here
        self.turns = Turns(self._recorded_turns(steps), self._stuck)

    def begin(self, call: Call) -> Ticket:
        found = self._claim(call)
        if found is None:
            self.turns.park(0)
        assert found is not None
        if isinstance(found, Entered):
            self.wait_turn(found.gate)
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

    def read(self, source: Source, name: str, lane: Lane, site: Site, perform: Callable[..., Any], *args: Any) -> Any:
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
        return recorded in self._reads.cut_off or bool(
            following and following.end and following.end.outcome == "cancelled"
        )

    def _claim(self, call: Call) -> Ticket | None:
        """None if the recording has this lane cut off before it got so far."""
        lane, what = call.place.lane, f"{call.kind} {call.name}"
        with self._lock:
            if self._verdict:
                self._halt(self._verdict)
            if call.input.data is None:
                self.stop(Divergence(call.input.gap, str(call.site), what), lacking=True)
            position = self._positions.of(lane)
            found = self._table.claim(Asked.of(call), position[0], concurrent=bool(self._run.lanes))
            if isinstance(found, Miss):
                if position[0] in self._reads.cut_off and self._table.next_in(position[0]) is None:
                    self._unrecorded = Divergence("the recording has no further step here", str(call.site), what)
                    return None
                beyond = found.expected is None or found.expected.start.seq > self._first_gap
                self.stop(*_explained(found.reason, found.differences, str(call.site), what), lacking=beyond)
            for number in self._reads.waits_at(position):
                if end := self._reads.wait_ends.get(number):
                    self.turns.passed(end.mark)
            return self._ticket(call, found)

    def _ticket(self, call: Call, found: Match) -> Ticket:
        step, lane = found.step, call.place.lane
        link = step.end.link if step.end else ""
        performed = step.start.enter or bool(self._within_run & {link, f"{self.trace_id}:{step.number}"})
        if not (performed and step.start.seq < self._first_gap) and (
            step.end is None or step.end.seq > self._first_gap
        ):
            self.stop(Divergence("the recording does not have its end", str(call.site), label(step)), lacking=True)
        if step.start.enter != call.enter and call.kind is Kind.TOOL:
            self.stop(Divergence(f"it was recorded with enter={step.start.enter}", str(call.site), label(step)))
        if found.moved:
            self._drift(f"{label(step)} moved from {step.site} to {call.site}")
        self._positions.move(lane, (step.start.lane, found.epoch))
        self._served, self._redacted = self._served + 1, self._redacted + step.start.redacted
        lane.epoch, lane.active, lane.backing_off = lane.epoch + 1, True, False
        return (Entered if performed else Served)(self, step, lane, str(call.site))

    async def _let_timers_fire(self, lane: Lane) -> None:
        """A timeout that struck before the lane had got to its next step must do so again."""
        if lane not in self._timers:
            return
        following = self._table.next_in(self._positions.of(lane)[0])
        start = following.start.marks[0] if following else LAST
        timers = self._timers.pop(lane, [])
        self._timers[lane] = [timer for timer in timers if timer.mark > start]
        for timer in timers:
            if timer.mark < start:
                await timer.await_fired()

    def _recorded_turns(self, steps: list[Step]) -> list[Turn]:
        turns = [Turn(end.mark // 4) for end in self._reads.wait_ends.values()]
        previous: dict[str, int] = {}
        for step in steps:
            start = step.start
            delay = (start.time_ns - previous.get(start.lane, self._trace.open.time_ns)) / 1e9
            turns.append(Turn(start.marks[0] // 4, step, min(max(delay, 0), 60)))
            turns += [Turn(mark // 4, step) for mark in delivered_marks(step)]
            previous[start.lane] = (step.end or start).time_ns
        return turns

    def _stuck(self, step: Step | None) -> None:
        if step is None:
            reason = "a call that the recording has cancelled was not cancelled"
            self.stop(self._unrecorded or Divergence(reason), lacking=True)
        reason = (
            "the recording has this before what the agent is waiting for: the code changed, or a race went otherwise"
        )
        self.stop(Divergence(reason, str(step.site), label(step)), lacking=step.start.seq > self._first_gap)

    def _judge(self, outcome: Outcome, result: Captured, detail: str) -> Replayed:
        trace, now = self._trace, orjson.loads(result.data or b"{}")
        if left := [step for step in self._table.unserved() if step.start.seq < self._first_gap]:
            how = f"raised {detail}" if outcome is Outcome.RAISED else _ending(trace, now)
            more = f" and {len(left) - 1} more" if len(left) > 1 else ""
            reason = f"the run {how} without this recorded step{more}"
            return self._result(Verdict.DIVERGED, Divergence(reason, str(left[0].site), label(left[0])))
        if trace.status is not Status.COMPLETE or trace.result is None or trace.close is None:
            return self._incomplete()
        if unread := next((ticket for ticket in self.reading if ticket.has_more), None):
            return self._result(Verdict.DIVERGED, unread.divergence("the recording read more of it"))
        recorded = dict(trace.result)
        if "stdout" in now:
            now["stdout"] = "".join(self._printed) + now["stdout"]
        if self._ignore_output:
            now["stdout"] = recorded["stdout"] = ""
        found = tuple(
            islice(differences(_named(recorded, trace), _named(now, trace), embedded=trace.close.redacted), 5)
        )
        if found or outcome != trace.close.outcome:
            site = str(site_of(trace.open)) if trace.open.function else ""
            return self._result(Verdict.DIVERGED, *_explained("it differs", within_json(found), site, "the result"))
        return self._result(Verdict.EQUIVALENT if self._drifts else Verdict.EXACT)

    def _incomplete(self) -> Replayed:
        return replace(self._result(Verdict.INCOMPLETE), divergences=why_incomplete(self._trace))

    def _result(self, verdict: Verdict, *divergences: Divergence) -> Replayed:
        name, drifts = self._trace.open.name, tuple(self._drifts)
        return Replayed(self.trace_id, verdict, name, divergences, drifts, (), self._served, self._redacted)

    def _drift(self, text: str) -> None:
        if len(self._drifts) < _MOST_DRIFTS:
            self._drifts[text] = None


def _ending(trace: Trace, result: dict[str, Any]) -> str:
    response = result.get("value") if trace.open.kind in (RunKind.ASGI, RunKind.WSGI) else None
    return f"answered with status {response.get('status')}" if isinstance(response, dict) else "ended"


def _named(result: dict[str, Any], trace: Trace) -> dict[str, Any]:
    name = "result" if trace.open.kind in (RunKind.FUNCTION, RunKind.ASGI, RunKind.WSGI) else "exit code"
    return {name if key == "value" else key: value for key, value in result.items()}


def _explained(reason: str, found: tuple[Difference, ...], site: str, decision: str) -> list[Divergence]:
    return [Divergence(reason, site, decision, d.path, *shown(d)) for d in found] or [
        Divergence(reason, site, decision)
    ]
