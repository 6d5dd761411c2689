"""The compare mode is written once, as generators that yield what to wait for. These shells do the waiting."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Generator, Iterator
from concurrent import futures
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from pramana.context import Place, current
from pramana.seam import Call
from pramana_replayer.compare.live.sandbox import SENDING

T = TypeVar("T")


class Pause(NamedTuple):
    seconds: float
    until: Future[None] | None = None  # which cuts it short


# A request to send through the agent's client and a function that blocks both give a reply.
Effect = Pause | bytes | Callable[[], bytes]
Steps = Generator[Effect, Any, T]  # closed early if the agent cancels its call


def perform(steps: Steps[T], call: Call) -> T:
    try:
        _drive(steps, call, _blocking).send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking effect never gives way")


async def aperform(steps: Steps[T], call: Call) -> T:
    return await _drive(steps, call, _awaiting)


async def _drive(steps: Steps[T], call: Call, do: Callable[[Effect, Call], Awaitable[Any]]) -> T:
    with closing(steps):
        given = None
        while True:
            try:
                effect = steps.send(given)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            with _inside(call.place):
                given = await do(effect, call)


async def _blocking(effect: Effect, call: Call) -> object:
    if isinstance(effect, Pause):
        return futures.wait([effect.until or Future()], effect.seconds)
    if isinstance(effect, bytes):
        assert call.exchange is not None
        return call.exchange.send(effect)
    return effect()


async def _awaiting(effect: Effect, call: Call) -> object:
    if not isinstance(effect, Pause):
        return await (_asend(call, effect) if isinstance(effect, bytes) else asyncio.to_thread(effect))
    if effect.until:
        await asyncio.wait([asyncio.wrap_future(effect.until)], timeout=effect.seconds)
    else:
        await asyncio.sleep(effect.seconds)
    return None


async def _asend(call: Call, request: bytes) -> bytes:
    assert call.exchange is not None
    if isinstance(asyncio.get_running_loop(), asyncio.BaseEventLoop):
        return await call.exchange.asend(request)
    # uvloop opens its sockets in C, where the sandbox cannot let them through.
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call.exchange.asend(request), _plain_loop()))


@cache
def _plain_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.SelectorEventLoop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@contextmanager
def _inside(place: Place) -> Iterator[None]:
    """Hidden, so that nothing in here counts as the agent's decision."""
    outer, inside = current.get(), replace(place, hidden=True, tool=SENDING)
    current.set(inside)
    try:
        yield
    finally:
        if current.get() is inside:
            current.set(outer)
