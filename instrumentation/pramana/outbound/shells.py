"""The two `send` methods that take the place of a client's own."""

import sys
from collections.abc import Callable
from typing import Any

from pramana.context import current, here, inside
from pramana.outbound.performed import AsyncTee, PerformedCall, Tee
from pramana.outbound.sending import Sending, needs_reading, target
from pramana.outbound.served import AsyncStream, ServedCall, Stream


def sync_send(module: Any, original: Any) -> Callable[..., Any]:
    tee, stream = _streams(module.SyncByteStream, Tee, Stream)

    def send(self: Any, request: Any, **kwargs: Any) -> Any:
        if (place := here()) is None or (found := target(request)) is None:
            return original(self, request, **kwargs)
        if needs_reading(request):
            request.read()
        sending = Sending(module, original, self, request, kwargs, found)
        if (call := sending.describe(place, sys._getframe(1))) is None:
            return original(self, request, **kwargs)
        if not (ticket := place.run.mode.begin(call)).live:
            served = ServedCall(sending, ticket, place.lane)
            ticket.wait(served.first_turn)
            response = served.response(stream)
            if not (kwargs.get("stream") or response.is_closed):
                response.read()
            return response
        performed, token = PerformedCall(sending, ticket), current.set(inside(call, ticket.number))
        try:
            return performed.arrived(original(self, request, **kwargs), tee)
        except BaseException as error:
            performed.end(error)
            raise
        finally:
            current.reset(token)

    return send


def async_send(module: Any, original: Any) -> Callable[..., Any]:
    tee, stream = _streams(module.AsyncByteStream, AsyncTee, AsyncStream)

    async def send(self: Any, request: Any, **kwargs: Any) -> Any:
        if (place := here()) is None or (found := target(request)) is None:
            return await original(self, request, **kwargs)
        if needs_reading(request):
            await request.aread()
        sending = Sending(module, original, self, request, kwargs, found)
        if (call := sending.describe(place, sys._getframe(1))) is None:
            return await original(self, request, **kwargs)
        if not (ticket := await place.run.mode.abegin(call)).live:
            served = ServedCall(sending, ticket, place.lane)
            await ticket.await_(served.first_turn)
            response = served.response(stream)
            if not (kwargs.get("stream") or response.is_closed):
                await response.aread()
            return response
        ticket.expect()
        performed, outer = PerformedCall(sending, ticket), current.get()
        current.set(inner := inside(call, ticket.number))
        try:
            return performed.arrived(await original(self, request, **kwargs), tee)
        except BaseException as error:
            performed.end(error)
            raise
        finally:
            if current.get() is inner:
                current.set(outer)

    return send


def _streams(base: type, *ours: type) -> list[type]:
    """httpx and httpx2 each accept only streams of their own classes."""
    return [type(cls.__name__, (cls, base), {}) for cls in ours]
