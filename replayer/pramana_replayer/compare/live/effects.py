"""The compare mode is written once, as generators that yield what to wait for. These shells do the waiting."""

import asyncio
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, TypeVar

from pramana.context import Place, current
from pramana.seam import Call
from pramana_replayer.compare.live.sandbox import SENDING

T = TypeVar("T")
# Seconds to sleep, a request to send through the agent's client, or a function that blocks. Both of those give a reply.
Effect = float | bytes | Callable[[], bytes]
Steps = Generator[Effect, Any, T]  # closed early if the agent cancels its call


def perform(steps: Steps[T], call: Call) -> T:
    with closing(steps):
        given = None
        while True:
            try:
                effect = steps.send(given)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            with _inside(call.place):
                if isinstance(effect, float):
                    time.sleep(effect)
                elif isinstance(effect, bytes):
                    assert call.exchange is not None
                    given = call.exchange.send(effect)
                else:
                    given = effect()


async def aperform(steps: Steps[T], call: Call) -> T:
    with closing(steps):
        given = None
        while True:
            try:
                effect = steps.send(given)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            with _inside(call.place):
                if isinstance(effect, float):
                    await asyncio.sleep(effect)
                elif isinstance(effect, bytes):
                    given = await _asend(call, effect)
                else:
                    given = await asyncio.to_thread(effect)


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
    outer, inside = current.get(), place._replace(hidden=True, tool=SENDING)
    current.set(inside)
    try:
        yield
    finally:
        if current.get() is inside:
            current.set(outer)
