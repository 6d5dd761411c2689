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
from time import monotonic, sleep

from pramana.seam import Wait
from pramana_replayer.compare.judging.acts import CANCELLED, Act
from pramana_replayer.compare.judging.order import Order
from pramana_replayer.compare.live.effects import Pause, Steps

_POLL, _HEAD_START = 0.002, 0.005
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
        self.under_way: set[Act] = set()  # live steps that are being performed

    def turn_of(self, old: Act) -> Steps[None]:
        began, waited = monotonic(), bool(self._ahead(old))
        if waited:
            yield from self._wait(old, began)
        while ahead := self._ahead(old):
            self.passed(ahead)
        if waited or self._latest_lane not in ("", old.lane):
            # For the lane that went just before, to act on its result. Thousands cannot each wait that long.
            head_start = min(_HEAD_START, _IDLE / (len(self._waiters) + 1))
            if monotonic() < self._latest + _HEAD_START:
                yield Pause(head_start)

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
                if act.lane != old.lane and not self._order.precedes(act, old):
                    return act
                del self._pending[act]
            return None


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
