"""Model calls, caught as wire bytes at `send` of httpx2 and httpx. The real SDK parses them again on replay."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pramana.context import current, here
from pramana.instrumentors.base import Instrumentor

if TYPE_CHECKING:
    from pramana.http_steps import Library


def _send(library: "Library", original: Any) -> Callable[..., Any]:
    def send(self: Any, request: Any, **kwargs: Any) -> Any:
        place = here()
        if place is None or (step := library.step(place, request)) is None:
            return original(self, request, **kwargs)
        if step.needs_reading:
            request.read()
        if (call := step.describe(sys._getframe(1), original, self, kwargs)) is None:
            return original(self, request, **kwargs)
        ticket = step.ticket = place.run.mode.begin(call)
        if not ticket.live:
            ticket.wait(step.first_turn())
            response = step.served(library.served_stream)
            if not (kwargs.get("stream") or response.is_closed):
                response.read()
            return response
        token = current.set(step.inside())
        try:
            return step.arrived(original(self, request, **kwargs), library.tee)
        except BaseException as error:
            step.finish(error)
            raise
        finally:
            current.reset(token)

    return send


def _async_send(library: "Library", original: Any) -> Callable[..., Any]:
    async def send(self: Any, request: Any, **kwargs: Any) -> Any:
        place = here()
        if place is None or (step := library.step(place, request)) is None:
            return await original(self, request, **kwargs)
        if step.needs_reading:
            await request.aread()
        if (call := step.describe(sys._getframe(1), original, self, kwargs)) is None:
            return await original(self, request, **kwargs)
        ticket = step.ticket = await place.run.mode.abegin(call)
        if not ticket.live:
            await ticket.await_(step.first_turn())
            response = step.served(library.async_served_stream)
            if not (kwargs.get("stream") or response.is_closed):
                await response.aread()
            return response
        ticket.expect()
        outer, inside = current.get(), step.inside()
        current.set(inside)
        try:
            return step.arrived(await original(self, request, **kwargs), library.async_tee)
        except BaseException as error:
            step.finish(error)
            raise
        finally:
            if current.get() is inside:
                current.set(outer)

    return send


class HttpxInstrumentor(Instrumentor):
    module = "httpx"

    def patch(self, module: ModuleType) -> None:
        from pramana.http_steps import Library

        library = Library(module)
        self.wrap(module.Client, "send", lambda original: _send(library, original))
        self.wrap(module.AsyncClient, "send", lambda original: _async_send(library, original))


class Httpx2Instrumentor(HttpxInstrumentor):
    module = "httpx2"
    _instance = None


INSTRUMENTORS = [HttpxInstrumentor, Httpx2Instrumentor]
