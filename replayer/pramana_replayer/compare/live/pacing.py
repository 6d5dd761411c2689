"""Gives concurrent lanes their results in the recorded order, as far as the new run still has those steps.

Otherwise a faster reply would reorder whatever the lanes share, such as a list of results, and that would be flagged.
"""

import asyncio
import threading
from bisect import insort
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import count
from time import monotonic, sleep

from pramana.seam import Wait
from pramana_replayer.compare.judging.acts import CANCELLED, Act
from pramana_replayer.compare.judging.order import Order
from pramana_replayer.compare.live.effects import Pause, Steps
from pramana_replayer.replay.quiet import is_quiet

_POLL, _HEAD_START = 0.002, 0.005
_WHOLE_HEAD_STARTS, _LEAST_LOOKS = 100, 8
_IDLE = 0.5  # with no call under way for this long, the step that is waited for is not coming
_LONGEST = 30.0  # the agent's own timeouts keep running meanwhile


@dataclass(slots=True, eq=False)
class _Waiter:
    end: int  # of its recorded step
    woken: Future[None] | None = None


class Pacing:
    def __init__(self, recorded: Sequence[Act]) -> None:
        self._order = Order(recorded)
        delivered = (act for act in recorded if act.error_kind != CANCELLED and not act.entered)
        self._pending = OrderedDict.fromkeys(sorted(delivered, key=lambda act: act.end))
        self._waiters: list[_Waiter] = []  # the one that is due first is last
        self._lock = threading.Lock()
        self._latest, self._latest_lane = monotonic(), ""
        self._held: set[Act] = set()  # recorded steps whose live results wait for their turn
        self._head_starts = count()
        self._giving_way: list[int] = []  # the thread of each lane that is
        self.under_way: set[Act] = set()  # live steps that are being performed

    def turn_of(self, old: Act) -> Steps[None]:
        self._held.add(old)
        try:
            began, waited = monotonic(), bool(self._ahead(old))
            if waited:
                yield from self._wait(old, began)
            while ahead := self._ahead(old):
                self.passed(ahead)
            if (waited or self._latest_lane not in ("", old.lane)) and monotonic() < self._latest + _HEAD_START:
                yield from self._give_head_start()
        finally:
            self._held.discard(old)

    def _give_head_start(self) -> Steps[None]:
        """For the lane that went just before, to act on its result. Thousands cannot each wait the whole time."""
        seconds = min(_HEAD_START, _IDLE / (len(self._waiters) + 1))
        end, thread, looks = monotonic() + seconds, threading.get_ident(), count()
        if next(self._head_starts) < _WHOLE_HEAD_STARTS:
            yield Pause(seconds)
        self._giving_way.append(thread)
        try:
            # Looks count too, since the clock runs on while a busy machine leaves this process waiting.
            while (next(looks) < _LEAST_LOOKS or monotonic() < end) and not _others_rest(self._giving_way):
                yield Pause(0)
        finally:
            self._giving_way.remove(thread)

    def _wait(self, old: Act, began: float) -> Steps[None]:
        """Only the lane that is due first watches the clock. Each of the others is woken when it becomes that one."""
        waiter = _Waiter(old.end)
        with self._lock:
            insort(self._waiters, waiter, key=lambda one: -one.end)
        try:
            while True:
                with self._lock:
                    waiter.woken = woken = Future[None]()
                    is_first = self._waiters[-1] is waiter
                if not (self._ahead(old) and self._is_worth_waiting(began)):
                    return
                yield Pause(_IDLE / 10 if is_first else began + _LONGEST - monotonic(), woken)
        finally:
            with self._lock:
                self._waiters.pop() if self._waiters[-1] is waiter else self._waiters.remove(waiter)

    def is_behind(self, since: float) -> bool:
        return bool(self._pending) and self._is_worth_waiting(since)

    def passed(self, old: Act | None) -> None:
        with self._lock:
            self._latest = monotonic()
            if old:
                self._pending.pop(old, None)
                self._latest_lane = old.lane
            if self._waiters and (woken := self._waiters[-1].woken) and not woken.done():
                woken.set_result(None)

    def _is_worth_waiting(self, since: float) -> bool:
        if self.under_way:
            self._latest = monotonic()
        return monotonic() < min(since + _LONGEST, max(self._latest, since) + _IDLE)

    def _ahead(self, old: Act) -> Act | None:
        """The first that ended earlier beside it. What came before it in its own line of work will not come now."""
        with self._lock:
            while (act := next(iter(self._pending), None)) and act.end < old.end:
                if act.lane != old.lane and (not self._order.precedes(act, old) or self._has_begun(act)):
                    return act
                del self._pending[act]
            return None

    def _has_begun(self, act: Act) -> bool:
        """A lane that waited for a semaphore began after others had ended, without following from them."""
        return act in self._held or any(live.lane == act.lane for live in tuple(self.under_way))


def _others_rest(giving_way: list[int]) -> bool:
    # Twice: between two looks, one thread may have woken another, or the loop, and gone to sleep.
    if not (is_quiet(giving_way) and is_quiet(giving_way)):
        return False
    if loop := asyncio._get_running_loop():
        return hasattr(loop, "_ready") and len(loop._ready) < giving_way.count(threading.get_ident())
    return True


class CatchingUp(Wait):
    """Before a run ends, the lanes that it does not wait for get as far as they did in the recording."""

    live = False

    def __init__(self, pacing: Pacing) -> None:
        self._pacing, self._began = pacing, monotonic()

    def wait(self) -> None:
        while self._pacing.is_behind(self._began):
            sleep(_POLL)

    async def await_(self) -> None:
        while self._pacing.is_behind(self._began):
            await asyncio.sleep(_POLL)
