"""Each thread, and each work item of an executor, is a lane and inherits its run."""

import asyncio
import sys
import threading
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from pramana.call_site import APPLICATION, role_of, step_site
from pramana.context import NOWHERE, Place, current, here, work_item
from pramana.instrumentors.base import Instrumentor
from pramana.instrumentors.tasks import lanes, spawn
from pramana.seam import Wait

_POOLS = ("concurrent.futures", "multiprocessing", "anyio")


def _in_lane(place: Place, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    outer, work_item.lane = work_item.lane, place.lane
    token = current.set(place)
    try:
        return work(*args, **kwargs)
    finally:
        current.reset(token)
        work_item.lane = outer
        take_turn(place, last=True)  # who finishes first decides what joins and futures see
        place.run.lane_ended(place.lane)


def take_turn(place: Place, *, last: bool = False) -> None:
    """A point that threads pass in the same order in a replay."""
    if place.lane.active and not place.hidden and not place.run.ended:
        wait = place.run.mode.wait("finish", place.lane, NOWHERE)
        if not wait.live:
            if wait.ended:
                wait.wait()
        elif last and place.lane.handover is not None:
            place.lane.handover.append(wait)
        else:
            wait.settle()


def _run_in_executor(original: Any) -> Callable[..., Any]:
    def run_in_executor(*args: Any, **kwargs: Any) -> Any:
        """Work that a task waits for takes its turn as the loop hears of it, since it may be overtaken till then."""
        work_item.handover = handover = list[Wait]()
        try:
            future = original(*args, **kwargs)
        finally:
            work_item.handover = None
        future.add_done_callback(lambda _: handover.pop().settle() if handover else None)
        return future

    return run_in_executor


def _start(original: Any) -> Callable[..., Any]:
    def start(self: threading.Thread) -> None:
        place, frame = here(), sys._getframe().f_back
        # A pool's workers outlive the run that happens to start them. Their work brings its own place.
        if place and frame and self.ident is None and not frame.f_globals.get("__name__", "").startswith(_POOLS):
            direct = role_of(frame) is APPLICATION
            inner = spawn(place, getattr(self, "_target", None) or type(self), frame, direct=direct)
            if direct and not place.hidden:
                place.run.lanes.add(inner.lane)
            work, own = self.run, vars(self).get("run")

            def run() -> None:
                vars(self).pop("run") if own is None else vars(self).update(run=own)
                _in_lane(inner, work)

            vars(self)["run"] = run
        original(self)

    return start


def _submit(original: Any) -> Callable[..., Any]:
    def submit(self: Any, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if (place := here()) is None:
            return original(self, fn, *args, **kwargs)
        work = args[0] if args and type(getattr(fn, "__self__", None)).__name__ == "Context" else fn
        inner = spawn(place, work, sys._getframe().f_back, direct=False)
        inner.lane.handover = work_item.handover
        if not place.hidden:
            place.run.lanes.add(inner.lane)
        try:
            future = original(self, _in_lane, inner, fn, *args, **kwargs)
        except BaseException:
            place.run.lane_ended(inner.lane)
            raise
        lanes[future] = inner.lane
        future.add_done_callback(partial(_if_never_ran, inner))
        return future

    return submit


def _if_never_ran(place: Place, future: Any) -> None:
    if future.cancelled():
        place.run.mode.cut_off(place.lane)
        place.run.lane_ended(place.lane)


def _pool_work(original: Any) -> Callable[..., Any]:
    def submit(self: Any, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A `ThreadPool` cuts its work into chunks itself, so each call of the function is a lane as it starts."""
        place, frame = here(), sys._getframe().f_back
        if place is None:
            return original(self, func, *args, **kwargs)
        parent = spawn(place, func, frame, direct=False)

        def work(*given: Any, **named: Any) -> Any:
            inner = spawn(parent, func, None, direct=False)
            if not place.hidden:
                place.run.lanes.add(inner.lane)
            return _in_lane(inner, func, *given, **named)

        return original(self, work, *args, **kwargs)

    return submit


def _run_sync(original: Any) -> Callable[..., Any]:
    async def run_sync(*args: Any, **kwargs: Any) -> Any:
        """The worker goes on in the caller's lane without the caller on its stack, so that is the lane's site."""
        if (place := here()) is None:
            return await original(*args, **kwargs)
        lane, outer = place.lane, place.lane.site
        lane.site = step_site(sys._getframe().f_back, lane)
        try:
            return await original(*args, **kwargs)
        finally:
            lane.site = outer

    return run_sync


class ThreadInstrumentor(Instrumentor):
    module = "threading"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.Thread, "start", _start)


class ExecutorInstrumentor(Instrumentor):
    module = "concurrent.futures.thread"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.ThreadPoolExecutor, "submit", _submit)
        self.wrap(asyncio.BaseEventLoop, "run_in_executor", _run_in_executor)


class ThreadPoolInstrumentor(Instrumentor):
    module = "multiprocessing.pool"

    def patch(self, module: ModuleType) -> None:
        for name in ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"):
            self.wrap(module.ThreadPool, name, _pool_work)


class AnyioThreadInstrumentor(Instrumentor):
    module = "anyio.to_thread"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "run_sync", _run_sync)


INSTRUMENTORS = [ThreadInstrumentor, ExecutorInstrumentor, ThreadPoolInstrumentor, AnyioThreadInstrumentor]
