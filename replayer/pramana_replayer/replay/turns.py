"""Releases results in the recorded order, one at a time, and notices when that order can no longer be kept."""

import _thread
import asyncio
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from operator import attrgetter
from time import monotonic
from typing import NamedTuple

from pramana_proto.trace import Step
from pramana_proto.words import Pace
from pramana_replayer.replay.quiet import Quiet, is_quiet

LAST = 4 << 60  # the mark of the run's end
JUST_AFTER = 3  # added to a step's first mark, it gives a turn that no recording has
_POLL = 0.02
_IDLE_FOR_A_STEP = 2.0
_IDLE_FOR_A_WAIT = 0.3
_BUSY = 60.0


class Turn(NamedTuple):
    mark: int
    step: Step | None = None  # None for a timer or wait, which changed code may drop
    delay: float = 0.0  # how long the recording took to get here, by ways that it did not record

    def ended_before(self, mark: int) -> bool:
        return bool(self.step and self.step.end and self.step.end.marks[-1] < mark)


class Turns:
    """`stuck` is told of the step that never came, or None if all that is left waits to be cancelled."""

    def __init__(self, turns: Iterable[Turn], stuck: Callable[[Step | None], None]) -> None:
        self._turns = sorted([*turns, Turn(LAST)], key=attrgetter("mark"))
        self._ahead = {turn.mark for turn in self._turns}
        self._at = 0
        self._waiters: dict[int, Callable[[], object]] = {}
        self._on_the_heels: set[int] = set()  # timers that struck before the loop had dealt with the result before
        self._parked: dict[object, float] = {}  # lanes that wait for no turn, with how long that may take
        self._blocked: dict[int, int] = {}  # the threads that wait for their turn, by its mark
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._busy_until = 0.0
        self._stuck = stuck
        self._cut_short: Callable[[], object] | None = None
        self._conducting = False

    def passed(self, *marks: int) -> None:
        """Something that need not wait has happened, or never will."""
        with self._lock:
            for mark in marks:
                if mark in self._ahead:
                    self._waiters.pop(mark, None)
                    self._pass(mark)

    def allow(self, seconds: float) -> None:
        """A real sleep has begun, so it is no sign of being stuck if nothing happens for that long."""
        self._busy_until = max(self._busy_until, monotonic() + seconds)

    def on_turn(self, mark: int, wake: Callable[[], object], *, interrupts: bool = False) -> None:
        with self._lock:
            if mark in self._ahead:
                if interrupts and mark % 4 == Pace.CROWDED:
                    self._on_the_heels.add(mark)
                self._waiters[mark] = wake
                return self._call_conductor()
        wake()

    def wait(self, mark: int, *, blocks_loop: bool = False) -> None:
        """Tasks stand still while a call `blocks_loop`, so it waits only for steps that had wholly ended before it."""
        if not self._goes_now(mark, blocks_loop):
            gate = threading.Lock()
            gate.acquire()
            self._blocked[mark] = threading.get_ident()
            try:
                self.on_turn(mark, gate.release)
                gate.acquire()
            finally:
                self._blocked.pop(mark, None)

    async def await_(self, mark: int) -> bool:
        """Returns whether a cancellation was put off, which the caller then owes its task."""
        cancelled = False
        if not self._goes_now(mark):
            loop = asyncio.get_running_loop()
            turn = loop.create_future()
            self.on_turn(mark, lambda: loop.call_soon_threadsafe(turn.set_result, None))
            while not turn.done():
                try:
                    await asyncio.shield(turn)
                except asyncio.CancelledError:
                    # In the recording, a crowded result slipped in while the loop was on its way to the cancellation.
                    if mark % 4 != Pace.CROWDED:
                        raise
                    cancelled = True
        with self._lock:
            following = self._turns[self._at].mark
            if following in self._on_the_heels and (wake := self._waiters.pop(following, None)):
                self._pass(following)
                wake()
        return cancelled

    def park(self, seconds: float) -> None:
        """Wait for ever. `seconds` is how long the recording waited before it was cut off."""
        self._park(object(), seconds)
        threading.Event().wait()

    async def apark(self, seconds: float) -> None:
        never = asyncio.get_running_loop().create_future()
        self._park(never, seconds)
        try:
            await never
        finally:
            with self._lock:
                del self._parked[never]

    def when_idle(self, cut_short: Callable[[], object] | None) -> None:
        """Call back once, when the agent can get no further by itself. None takes that back."""
        with self._lock:
            self._parked.pop(self._cut_short, None)
            self._cut_short = cut_short
            if cut_short:
                self._park(cut_short, 0)

    def _park(self, key: object, seconds: float) -> None:
        with self._lock:
            self._parked[key] = seconds
            self._call_conductor()

    def _goes_now(self, mark: int, blocks_loop: bool = False) -> bool:
        with self._lock:
            if mark not in self._ahead:
                return True
            if blocks_loop:
                turns = (self._turns[index] for index in range(self._at, len(self._turns)))
                earlier = takewhile(lambda turn: turn.mark < mark, turns)
                goes = not any(turn.mark in self._ahead and turn.ended_before(mark) for turn in earlier)
            else:
                goes = mark % 4 == Pace.AT_ONCE and self._turns[self._at].mark == mark
            if goes:
                self._pass(mark)
            return goes

    def _pass(self, mark: int) -> None:
        self._ahead.discard(mark)
        self._blocked.pop(mark, None)
        while self._at < len(self._turns) - 1 and self._turns[self._at].mark not in self._ahead:
            self._at += 1
        if self._waiters and self._turns[self._at].mark in self._waiters:
            self._changed.notify()

    def _call_conductor(self) -> None:
        if not self._conducting:
            self._conducting = True
            _thread.start_new_thread(self._conduct, ())  # not a `threading.Thread`, which the agent could see
        if self._turns[self._at].mark in self._waiters or len(self._waiters) + len(self._parked) == 1:
            self._changed.notify()

    def _conduct(self) -> None:
        quiet, asleep = Quiet(), dict[int, int]()
        while True:
            turn = self._next_ready()
            # Whoever went last gets as far as it can first, as it did while the next result was still on its way.
            # A thread that was at rest while it waited for its turn stays so until then.
            blocked = self._blocked.copy()
            asleep = blocked if quiet.wait({asleep[mark] for mark in asleep.keys() & blocked.keys()}) else {}
            with self._lock:
                wake = self._waiters.pop(turn.mark, None)
                self._pass(turn.mark)
            if wake:
                with suppress(RuntimeError):  # its loop has closed
                    wake()

    def _end_idling(self) -> None:
        with self._lock, suppress(RuntimeError):  # its loop has closed
            if cut_short := self._cut_short:
                self.when_idle(None)
                cut_short()

    def _next_ready(self) -> Turn:
        seen, since, idle = None, 0.0, 0.0
        while True:
            with self._lock:
                turn = self._turns[self._at]
                if turn.mark in self._waiters:
                    return turn
                if not (self._waiters or self._parked):
                    self._changed.wait()
                    seen = None
                    continue
                if (
                    self._changed.wait(_POLL)
                    or turn is not self._turns[self._at]
                    or not (self._waiters or self._parked)
                ):
                    continue
                parked = max(self._parked.values(), default=0.0)
            now = monotonic()
            if seen is not turn:
                seen, since, idle = turn, now, 0.0
            # Counted in looks, not by the clock, which runs on while a busy machine leaves this process waiting.
            idle = idle + _POLL if now >= self._busy_until and is_quiet() else 0.0
            is_wait = turn.step is None and turn is not self._turns[-1]
            patience = _IDLE_FOR_A_WAIT if is_wait else _IDLE_FOR_A_STEP + turn.delay + parked
            if self._cut_short and not is_wait and idle > _IDLE_FOR_A_WAIT + turn.delay:
                self._end_idling()
                seen = None
            elif idle > patience or now - max(since, self._busy_until) > _BUSY + patience:
                if not is_wait:
                    self._stuck(turn.step)
                self.passed(turn.mark)
