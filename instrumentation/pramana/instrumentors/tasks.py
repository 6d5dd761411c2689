"""Each asyncio task is a lane."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from types import FrameType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from pramana.call_site import ASYNCIO, LOOP, asyncio_site, helper, printable, role_of, step_site
from pramana.context import Lane, Place, current, here
from pramana.instrumentors.base import Instrumentor
from pramana_proto.reads import Site

_ONLY_WAIT = ("wait_for", "Runner.run", "BaseEventLoop.run_until_complete")
lanes: "WeakKeyDictionary[Any, Lane]" = WeakKeyDictionary()  # of tasks, and of executors' futures


def spawn(place: Place, work: Any, frame: FrameType | None, *, direct: bool) -> Place:
    """A new lane for a coroutine or function. Inside a step that is served whole, it is counted apart."""
    while isinstance(work, partial):
        work = work.args[0] if work.args and getattr(work.func, "__name__", "") == "run" else work.func
    name = printable(str(getattr(work, "__name__", type(work).__name__)))
    name = f"{name}@{place.step}" if place.hidden else name
    return replace(place, lane=place.lane.spawn(name, step_site(frame, place.lane), direct=direct))


def _waiting_caller(frame: FrameType | None) -> FrameType | None:
    """`asyncio.run` only waits for its task, and so does `wait_for`, which makes none at all from Python 3.12."""
    while frame and role_of(frame) is ASYNCIO and frame.f_code.co_name != "wait_for":
        frame = frame.f_back
    if frame is None or role_of(frame) not in (ASYNCIO, LOOP) or frame.f_code.co_qualname not in _ONLY_WAIT:
        return None
    return frame if role_of(frame) is ASYNCIO else frame.f_back


def _continue_lane(lane: Lane, caller: FrameType, task: "asyncio.Task[Any]") -> "asyncio.Task[Any]":
    """The caller is not on the task's stack, so it is the lane's site for the while."""
    task.add_done_callback(partial(_restore_site, lane, lane.site))
    lane.site = step_site(caller, lane)
    return task


def _restore_site(lane: Lane, site: Site, _: object) -> None:
    lane.site = site


def _create_task(original: Any) -> Callable[..., Any]:
    def create_task(self: Any, coro: Any, **kwargs: Any) -> Any:
        place, frame = here(), sys._getframe().f_back
        if place is None:
            return original(self, coro, **kwargs)
        if caller := _waiting_caller(frame):
            return _continue_lane(place.lane, caller, original(self, coro, **kwargs))
        inner = spawn(place, coro, frame, direct=asyncio_site(frame, place.lane) is not None)
        if (given := kwargs.get("context")) is not None:
            with suppress(RuntimeError):  # it is in use, and the task shares its lane
                given.run(current.set, inner)
        if not place.hidden:
            place.run.lanes.add(inner.lane)
        (context := copy_context()).run(current.set, inner)
        try:
            task = context.run(original, self, coro, **kwargs)
        except BaseException:
            place.run.lane_ended(inner.lane)
            raise
        if not place.hidden:
            lanes[task] = inner.lane
            task.add_done_callback(partial(_ended, inner))
        return task

    return create_task


def _ended(place: Place, task: "asyncio.Task[Any]") -> None:
    if task.cancelled():
        place.run.mode.cut_off(place.lane)
    place.run.lane_ended(place.lane)


def _as_completed(original: Any) -> Callable[..., Any]:
    def as_completed(fs: Any, **kwargs: Any) -> Any:
        """It starts coroutines in the order of a set, which differs each time. Start them as they were given."""
        place = here()
        if (
            place
            and not place.hidden
            and asyncio._get_running_loop()
            and not isinstance(fs, asyncio.Future)
            and hasattr(fs, "__iter__")
        ):
            fs = [asyncio.ensure_future(awaitable) for awaitable in dict.fromkeys(fs)]
        return original(fs, **kwargs)

    helper(as_completed)
    return as_completed


class AsyncioInstrumentor(Instrumentor):
    module = "asyncio"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.BaseEventLoop, "create_task", _create_task)
        self.wrap(module, "as_completed", _as_completed)


class UvloopInstrumentor(Instrumentor):
    module = "uvloop"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.Loop, "create_task", _create_task)


INSTRUMENTORS = [AsyncioInstrumentor, UvloopInstrumentor]
