"""The tickets and waits of a replay: each gives its lane what the recording has, when it is its turn."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pramana.seam import Call, Captured, Ticket, Wait
from pramana_proto.reads import Read
from pramana_proto.words import Form, Kind, Outcome
from pramana_replayer.replay.expected import DELIVERED, Expected, label
from pramana_replayer.replay.verdicts import Divergence

if TYPE_CHECKING:
    from pramana_replayer.replay.mode import Replay


class _Recorded(Ticket):
    def __init__(self, replay: "Replay", expected: Expected, call: Call) -> None:
        self._replay, self._expected, self._marks = replay, expected, expected.marks
        self._lane, self._site = call.place.lane, call.site
        self.number, self.outcome, self.link = expected.number, expected.outcome, expected.link

    def divergence(self, reason: str) -> Divergence:
        return Divergence(reason, str(self._site), label(self._expected.step))

    def mismatch(self, reason: str) -> None:
        self._replay.stop(self.divergence(reason))

    def drop(self) -> None:
        self._replay.turns.passed(*self._expected.delivered)

    async def _await_turn(self, mark: int) -> None:
        try:
            put_off = await self._replay.turns.await_(mark)
        except asyncio.CancelledError:
            self.mismatch(
                "it was cancelled, and in the recording it finished: the code changed, or a race went otherwise"
            )
            raise
        if put_off and (task := asyncio.current_task()):
            task.uncancel()
            if self.outcome not in DELIVERED or self._replay.was_cut_off(self._lane):
                task.get_loop().call_soon(task.cancel)


class Served(_Recorded):
    live = False

    def __init__(self, replay: "Replay", expected: Expected, call: Call) -> None:
        super().__init__(replay, expected, call)
        self.payload = output.bytes() if (output := expected.step.output) else b""
        self._read = 0
        # Reading less of a reply changes nothing outside. Reading less of a tool's items may.
        if len(self._marks) > 1 and call.form == Form.VALUE:
            replay.reading.add(self)
        replay.turns.passed(expected.begins)

    @property
    def _seconds(self) -> float:
        step = self._expected.step
        return min(((step.end or step.start).time_ns - step.start.time_ns) / 1e9, 600)

    @property
    def has_more(self) -> bool:
        return self._read < len(self._marks) - (self.outcome not in DELIVERED)

    def wait(self, piece: int | None = None) -> None:
        if (mark := self._mark(piece)) is None:
            self._replay.turns.park(self._seconds)
        elif mark:
            self._replay.wait_turn(mark)

    async def await_(self, piece: int | None = None) -> None:
        if (mark := self._mark(piece)) is None:
            await self._replay.turns.apark(self._seconds)
        elif mark:
            await self._await_turn(mark)

    def _mark(self, piece: int | None) -> int | None:
        """None for an end that never came."""
        self._read += 1
        if piece is not None:
            return self._marks[piece] if piece < len(self._marks) - 1 else 0
        self._replay.reading.discard(self)
        if self.outcome == Outcome.ABANDONED and not self._replay.was_cut_off(self._lane):
            self.mismatch("it was read further than in the recording, which stopped here")
        return self._marks[-1] if self.outcome in DELIVERED else None


class Entered(_Recorded):
    """A step that is performed in a replay too: a tool with `enter`, or a message with both ends in the run."""

    def __init__(self, replay: "Replay", expected: Expected, call: Call) -> None:
        super().__init__(replay, expected, call)
        self._has_taken = False
        # Messages go and come in their recorded order. A receive waits here, so that it takes the right one.
        self._gate = 0 if call.kind is not Kind.MESSAGE else expected.begins if call.name == "send" else self._marks[-1]
        if self._gate != expected.begins:
            replay.turns.passed(expected.begins)

    def wait_gate(self) -> None:
        """A thread may have taken its message long before it went on, and a full queue's sender waits for that."""
        self._has_taken = bool(self._expected.takes)
        self._replay.wait_turn(self._expected.takes or self._gate)

    async def await_gate(self) -> None:
        self._replay.turns.passed(self._expected.takes)
        await self._await_turn(self._gate)

    def piece(self, number: int) -> None:
        if number < len(self._marks) - 1:
            self._replay.turns.passed(self._marks[number])

    def finish(self, outcome: Outcome, output: Captured, **fields: Any) -> None:
        if self._has_taken:
            self._replay.wait_turn(self._gate)
        self.drop()


class ServedWait(Wait):
    live = False

    def __init__(self, replay: "Replay", end: Read | None, mark: int = 0) -> None:
        self._replay = replay
        self.mark, self.value = (end.mark, end.value[1]) if end else (mark, None)
        self.ended = bool(self.mark)
        self._fired = False
        self._listener: asyncio.Future[None] | None = None

    def on_turn(self, callback: Callable[[], object], *, interrupts: bool = False) -> None:
        def fire() -> None:
            callback()
            self._fired = True
            if listener := self._listener:
                listener.get_loop().call_soon_threadsafe(lambda: None if listener.done() else listener.set_result(None))

        if self.ended:
            self._replay.turns.on_turn(self.mark, fire, interrupts=interrupts)

    async def await_fired(self) -> None:
        self._listener = asyncio.get_running_loop().create_future()
        if not self._fired:
            await self._listener
            for _ in range(3):  # from the timer to the cancellation of this task
                await asyncio.sleep(0)

    def wait(self) -> None:
        self._replay.wait_turn(self.mark) if self.ended else self._replay.turns.park(0)

    async def await_(self) -> None:
        if not self.ended:
            await self._replay.turns.apark(0)
        if await self._replay.turns.await_(self.mark) and (task := asyncio.current_task()):
            task.uncancel()
            task.get_loop().call_soon(task.cancel)
