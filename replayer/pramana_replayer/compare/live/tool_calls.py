"""A tool call or message in a comparison: served from the recording, performed, or the place where the run halts."""

import asyncio
from typing import Any

import orjson

from pramana.seam import Call, Captured, Ticket
from pramana_proto.words import Form, Kind
from pramana_proto.words import Outcome as Ending
from pramana_replayer.compare.judging.acts import NEVER, Act
from pramana_replayer.compare.judging.data import with_ids
from pramana_replayer.compare.live.effects import Pause, Steps, aperform, perform
from pramana_replayer.compare.live.live_run import LiveRun

_NOT_TIMEOUTS = ("wait sleep", "wait finish", "wait semaphore", "wait disconnect")
_PATIENCE = 60.0  # for the agent to cancel a call, beyond when it did so in the recording


class ToolCalls:
    def __init__(self, live: LiveRun) -> None:
        self._live = live
        # Where a timeout may have struck, a result that came at once would change which way the agent goes.
        self._slowly = any(
            read.name.startswith("wait ") and read.name not in _NOT_TIMEOUTS for read in live.trace.reads
        )

    def answer(self, call: Call) -> Ticket:
        live, act = self._live, self._live.start(call)
        # What comes from outside is input, and a run within this one has a trace of its own.
        served = not live.options.live_tools or call.nested_run or (call.kind, call.name) == (Kind.MESSAGE, "receive")
        with live.lock:
            old = live.referee.recorded_for(act, sandboxed=served)
            if act.halted:
                live.stop()
            if act.entered or not served:
                return Performed(live, call, act, old)
            assert old is not None
            if old.entered:
                live.stop(f"{call.name} was recorded with enter=True, so its result is not one to serve")
            return Served(live, call, act, old, slowly=self._slowly)


class Performed(Ticket):
    def __init__(self, live: LiveRun, call: Call, act: Act, old: Act | None) -> None:
        self._live, self._call, self._act, self._old, self.number = live, call, act, old, act.number

    def finish(self, outcome: Ending, output: Captured, **fields: Any) -> None:
        self._live.end(self._act, self._call, outcome, output.data, fields.get("link", ""), fields.get("peer", ""))
        self._live.pacing.passed(self._old)


class Served(Ticket):
    live = False

    def __init__(self, live: LiveRun, call: Call, act: Act, old: Act, *, slowly: bool) -> None:
        self._live, self._call, self._act, self._old, self.number = live, call, act, old, act.number
        step = live.steps[old.number]
        assert step.end is not None
        self.outcome, self.payload = step.end.outcome, step.output.bytes() if step.output else b""
        self._seconds, self._slowly = min((step.end.time_ns - step.start.time_ns) / 1e9, 600.0), slowly
        if self.payload and live.referee.live_ids and call.form == Form.VALUE:
            self.payload = orjson.dumps(with_ids(orjson.loads(self.payload), live.referee.live_ids))

    def wait(self, piece: int | None = None) -> None:
        if piece is None:
            # On an event loop's thread, the other tasks could not move while this one waited for them.
            perform(self._ending(in_turn=asyncio._get_running_loop() is None), self._call)

    async def await_(self, piece: int | None = None) -> None:
        if piece is None:
            await aperform(self._ending(in_turn=True), self._call)

    def drop(self) -> None:
        self._end(self.outcome)

    def mismatch(self, reason: str) -> None:
        self._act.halted, self._act.misuse = True, reason
        self._live.stop()

    def _ending(self, *, in_turn: bool) -> Steps[None]:
        live = self._live
        if self.outcome == Ending.ABANDONED:
            self.mismatch("it was read further than in the recording, which stopped here")
        try:
            if self.outcome == Ending.CANCELLED:
                yield Pause(self._seconds + _PATIENCE)
                live.stop(f"{self._call.name} was cancelled in the recording, so there is no result to serve")
            if self._slowly:
                live.pacing.under_way.add(self._act)
                yield Pause(self._seconds)
                live.pacing.under_way.discard(self._act)
            if in_turn:
                yield from live.pacing.turn_of(self._old)
        except GeneratorExit:
            self._end(Ending.CANCELLED)
            raise
        self._end(self.outcome)

    def _end(self, outcome: str) -> None:
        if self._act.end == NEVER:
            self._live.end(self._act, self._call, outcome, self.payload, peer=self._old.peer)
            self._live.pacing.under_way.discard(self._act)
            self._live.pacing.passed(self._old)
