"""Waits whose outcome is a race: which futures were done, and whether a wait with a timeout ran out."""

import asyncio
import queue
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from traceback import walk_tb
from types import FrameType, ModuleType
from typing import Any

from pramana.call_site import ASYNCIO, asyncio_site, helper, role_of
from pramana.context import here
from pramana.instrumentors.base import Instrumentor
from pramana.instrumentors.tasks import lanes
from pramana.seam import Wait

_TIMED_OUT = "timed out"


def _begin(name: str, frame: FrameType | None, timeout: Any = None) -> Wait | None:
    place = here()
    if place is None or place.hidden or (site := asyncio_site(frame, place.lane)) is None:
        return None
    return place.run.mode.wait(name, place.lane, site, float(timeout) if isinstance(timeout, int | float) else None)


class _InOrder(set[Any]):
    """A set of futures iterates by address, so the recorded order has to be put on it."""

    def __init__(self, items: list[Any]) -> None:
        super().__init__(items)
        self._order = {item: place for place, item in enumerate(items)}

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=lambda item: self._order.get(item, len(self._order))))

    def pop(self) -> Any:
        item = next(iter(self)) if self else super().pop()
        self.remove(item)
        return item


def _names(futures: Iterable[Any]) -> dict[Any, str]:
    """By lane, else by place, which in a set is none."""
    ordered = not isinstance(futures, set | frozenset)
    return {f: lanes[f].id if f in lanes else f"#{place}" * ordered for place, f in enumerate(futures)}


def _split(names: dict[Any, str], done: Iterable[Any], pending: Iterable[Any]) -> list[list[str]]:
    return [[names[future] for future in done], [names[future] for future in pending]]


def _recorded_split(names: dict[Any, str], value: list[list[str]]) -> tuple[_InOrder, _InOrder]:
    """A future that the recording does not name is taken as it is now."""
    done, pending = value
    places = {name: place for place, name in enumerate(done + pending) if name}
    futures = sorted(names, key=lambda future: places.get(names[future], len(places)))
    ended = _InOrder([f for f in futures if (places[names[f]] < len(done) if names[f] in places else f.done())])
    return ended, _InOrder([future for future in futures if future not in ended])


def _async_wait(original: Any) -> Callable[..., Any]:
    async def wait(fs: Any, **kwargs: Any) -> Any:
        fs = list(fs) if isinstance(fs, Iterator) else fs
        usable = isinstance(fs, Iterable) and not asyncio.isfuture(fs) and fs and all(map(asyncio.isfuture, fs))
        if not usable or (race := _begin("asyncio.wait", sys._getframe().f_back, kwargs.get("timeout"))) is None:
            return await original(fs, **kwargs)
        names = _names(fs)
        if race.live:
            done, pending = await original(fs, **kwargs)
            race.settle(_split(names, done, pending))
            return done, pending
        await race.await_()
        done, pending = _recorded_split(names, race.value)
        if not all(future.done() for future in done):
            await original(done)
        return done, pending

    return wait


class _Arrivals:
    """What `asyncio.as_completed` gives when it has a timeout, which may beat results that are already there."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __iter__(self) -> "_Arrivals":
        return self

    def __next__(self) -> Any:
        return _arrival(next(self._real))

    def __aiter__(self) -> "_Arrivals":
        aiter(self._real)  # an error before Python 3.13
        return self

    def __anext__(self) -> Any:
        return _arrival(anext(self._real))


async def _arrival(real: Any) -> Any:
    race = _begin("as_completed", sys._getframe().f_back) or Wait()
    if not race.live and race.value == _TIMED_OUT:
        real.close()
        await race.await_()
        raise TimeoutError
    try:
        return await real
    except TimeoutError as error:
        # Its own, and not one that a task raised, if it comes from asyncio's frames alone.
        if race.live and all(role_of(frame) is ASYNCIO for frame, _ in list(walk_tb(error.__traceback__))[1:]):
            race.settle(_TIMED_OUT)
        raise


def _async_as_completed(original: Any) -> Callable[..., Any]:
    def as_completed(fs: Any, *, timeout: float | None = None) -> Any:
        real = original(fs, timeout=timeout)
        return real if timeout is None or here() is None else _Arrivals(real)

    for function in (as_completed, _Arrivals.__next__, _arrival):
        helper(function)
    return as_completed


def _futures_wait(original: Any) -> Callable[..., Any]:
    def wait(fs: Any, timeout: float | None = None, return_when: str = "ALL_COMPLETED") -> Any:
        if (race := _begin("futures.wait", sys._getframe().f_back, timeout)) is None:
            return original(fs, timeout, return_when)
        names = _names(fs)
        if race.live:
            result = original(names, timeout, return_when)
            race.settle(_split(names, *result))
            return result
        race.wait()
        done, pending = _recorded_split(names, race.value)
        return original(done)._replace(done=done, not_done=pending)

    return wait


def _as_completed(original: Any) -> Callable[..., Any]:
    def as_completed(fs: Any, timeout: float | None = None) -> Iterator[Any]:
        left = _names(fs)
        by_name, count = {name: future for future, name in left.items() if name}, len(left)
        real = original(list(left), timeout)
        del fs  # as the original does, so that a result is let go once the caller has had it
        while left:
            race = _begin("futures.as_completed", sys._getframe().f_back)
            if race and not race.live:
                race.wait()
                if race.value == _TIMED_OUT:
                    raise TimeoutError(f"{len(left)} (of {count}) futures unfinished")
                wanted = by_name.get(race.value)
                future = next(original([wanted] if wanted in left else left))
            else:
                try:
                    future = next(future for future in real if future in left)
                except TimeoutError:
                    (race or Wait()).settle(_TIMED_OUT)
                    raise
                (race or Wait()).settle(left[future])
            by_name.pop(left.pop(future), None)
            yield future

    return as_completed


def _bounded(
    name: str, at: int, ran_out: Callable[[Any, Any], bool], give_up: Callable[[], Any]
) -> Callable[[Any], Any]:
    """A method whose `timeout` is argument `at`. `ran_out` gets the object, and the result or exception."""

    def make(original: Any) -> Callable[..., Any]:
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            timeout = args[at] if len(args) > at else kwargs.get("timeout")
            if timeout is None or (race := _begin(name, sys._getframe().f_back, timeout)) is None:
                return original(self, *args, **kwargs)
            if not race.live:
                race.wait()
                kwargs.pop("timeout", None)
                return give_up() if race.value == _TIMED_OUT else original(self, *args[:at], **kwargs)
            try:
                result = original(self, *args, **kwargs)
            except Exception as error:
                race.settle(_TIMED_OUT if ran_out(self, error) else None)
                raise
            race.settle(_TIMED_OUT if ran_out(self, result) else None)
            return result

        return method

    return make


def _acquire(original: Any) -> Callable[..., Any]:
    def acquire(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Threads that race for a semaphore get it in the recorded order, or they could not take their steps in it."""
        if (race := _begin("semaphore", sys._getframe().f_back)) is None:
            return original(self, *args, **kwargs)
        if not race.live:
            race.wait()
            return race.value != _TIMED_OUT and original(self)
        acquired = original(self, *args, **kwargs)
        race.settle(None if acquired else _TIMED_OUT)
        return acquired

    return acquire


def _raising(error: type[Exception]) -> Callable[[], Any]:
    def give_up() -> None:
        raise error

    return give_up


def _future_ran_out(future: Any, outcome: Any) -> bool:
    with suppress(Exception):
        return isinstance(outcome, TimeoutError) and not (future.done() and future.exception() is outcome)
    return False


class AsyncioWaitInstrumentor(Instrumentor):
    module = "asyncio"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "wait", _async_wait)
        self.wrap(module, "as_completed", _async_as_completed)


class FuturesWaitInstrumentor(Instrumentor):
    module = "concurrent.futures"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "wait", _futures_wait)
        self.wrap(module, "as_completed", _as_completed)
        self.wrap(module.Future, "result", _bounded("result", 0, _future_ran_out, _raising(TimeoutError)))


class ThreadWaitInstrumentor(Instrumentor):
    module = "threading"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.Thread, "join", _bounded("join", 0, lambda thread, _: thread.is_alive(), lambda: None))
        self.wrap(module.Event, "wait", _bounded("event", 0, lambda _, result: result is False, lambda: False))
        self.wrap(module.Semaphore, "acquire", _acquire)
        self.wrap(module.Semaphore, "__enter__", _acquire)
        empty = _bounded("get", 1, lambda _, result: isinstance(result, queue.Empty), _raising(queue.Empty))
        self.wrap(queue.Queue, "get", empty)


INSTRUMENTORS = [AsyncioWaitInstrumentor, FuturesWaitInstrumentor, ThreadWaitInstrumentor]
