"""Sleeps and timeouts of application code. Whether and when each fired is a decision, and a replay does not wait."""

import sys
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from types import FrameType, ModuleType
from typing import Any

from pramana.call_site import asyncio_site, helper, is_importing, read_site
from pramana.context import Place, Run, here
from pramana.instrumentors.base import Instrumentor
from pramana.instrumentors.interrupts import note_interrupt
from pramana.seam import Wait

_GRACE = 10.0  # a timer that never fired in the recording still does in the end, should changed code depend on it
_NEVER = 86_400.0
_WAKERS = ("_set_result_unless_cancelled", "_release_waiter")


def _is_retry(place: Place) -> bool:
    """A library that sleeps right after it was served a failure is backing off."""
    backing_off, place.lane.backing_off = place.lane.backing_off, False
    return backing_off


def _sleep(original: Any) -> Callable[..., Any]:
    def sleep(seconds: float, /) -> None:
        place, frame = here(), sys._getframe().f_back
        if place is None or place.hidden or not isinstance(seconds, int | float) or not seconds > 0:
            original(seconds)
        elif (site := read_site(frame)) is None or not site.file or is_importing(frame):
            original(0 if _is_retry(place) else seconds)
        elif (wait := place.run.mode.wait("sleep", place.lane, site, float(seconds))).live:
            try:
                original(seconds)
            except KeyboardInterrupt:
                note_interrupt(place.run)
                raise
            wait.settle()
        else:
            wait.wait()

    return sleep


def _timer(absolute: bool) -> Callable[[Any], Callable[..., Any]]:
    """`sleep`, `timeout`, `wait_for` and `as_completed` all come down to one of the loop's timers."""

    def make(original: Any) -> Callable[..., Any]:
        def call(loop: Any, when: Any, callback: Callable[..., Any], *args: Any, context: Any = None) -> Any:
            place, frame = here(), sys._getframe().f_back
            if place is None or place.hidden or not isinstance(when, int | float):
                return original(loop, when, callback, *args, context=context)
            now = loop.time() if absolute else 0
            if (site := asyncio_site(frame, place.lane)) is None:
                skip = place.lane.backing_off and _is_sleep(frame) and _is_retry(place)
                return original(loop, now if skip else when, callback, *args, context=context)
            wait = place.run.mode.wait("timer", place.lane, site, round(min(when - now, _NEVER), 4))
            if wait.live:
                return original(loop, when, _settle, loop, place.run, wait, callback, args, context=context)
            context = context or copy_context()
            handle = original(loop, when + (_NEVER if wait.ended else _GRACE), callback, *args, context=context)
            strike = partial(_fire, loop, place.run, wait.value, handle, partial(callback, *args))
            fire = partial(loop.call_soon_threadsafe, strike, context=context)
            wait.on_turn(fire, interrupts=not _only_wakes(callback))
            return handle

        def call_later(loop: Any, delay: Any, callback: Callable[..., Any], *args: Any, context: Any = None) -> Any:
            return call(loop, delay, callback, *args, context=context)

        helper(call_later)
        return call if absolute else call_later

    return make


def _is_sleep(frame: FrameType | None) -> bool:
    return bool(frame and "sleep" in (frame.f_code.co_name, frame.f_back and frame.f_back.f_code.co_name))


def _only_wakes(callback: Callable[..., Any]) -> bool:
    return getattr(callback, "__name__", "") in _WAKERS


def _settle(loop: Any, run: Run, wait: Wait, callback: Callable[..., Any], args: tuple[Any, ...]) -> None:
    # A timer that only resolves a future takes effect when its task wakes, and others may get in before that.
    loop.call_soon(wait.settle) if _only_wakes(callback) else wait.settle(len(run.lanes))
    callback(*args)


def _fire(loop: Any, run: Run, lanes: int | None, handle: Any, callback: Callable[[], Any]) -> None:
    """`lanes` were going when it once fired. With more now, one has finished and is yet to tell its waiter."""
    if lanes is not None and len(run.lanes) > lanes:
        loop.call_soon(_fire, loop, run, None, handle, callback)
    elif not handle.cancelled():
        handle.cancel()
        callback()


class SleepInstrumentor(Instrumentor):
    module = "time"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "sleep", _sleep)


class LoopTimerInstrumentor(Instrumentor):
    module = "asyncio"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.BaseEventLoop, "call_at", _timer(absolute=True))  # which `call_later` calls


class UvloopTimerInstrumentor(Instrumentor):
    module = "uvloop"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.Loop, "call_later", _timer(absolute=False))  # which `call_at` calls


INSTRUMENTORS = [SleepInstrumentor, LoopTimerInstrumentor, UvloopTimerInstrumentor]
