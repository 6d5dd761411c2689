"""HTTP clients whose calls are not recorded. A model call through one is a lost decision, so it leaves a gap."""

import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from pramana.call_site import step_site
from pramana.context import here
from pramana.instrumentors.base import Instrumentor
from pramana.outbound.endpoints import Target, target_of
from pramana.seam import Call, Captured
from pramana_proto.words import Form, Kind, Outcome


def _notice(clients: str, method: Any, url: Callable[[], str], frame: FrameType) -> None:
    if (place := here()) and not place.hidden and (target := _model_call(method, url)):
        lost = Captured(None, gap=f"it went to {target.host} through {clients}, unrecorded: make the call in a tool")
        site = step_site(frame, place.lane)
        call = Call(Kind.MODEL, target.operation, place, site, lost, Form.HTTP, model=target.model)
        place.run.mode.begin(call).finish(Outcome.RETURNED, Captured(None))


def _model_call(method: Any, url: Callable[[], str]) -> Target | None:
    """Only where the URL leaves no doubt, since the body is not seen."""
    with suppress(AttributeError, TypeError, ValueError):  # let the library say what is wrong with it
        target = target_of(str(method).upper(), url(), ())
        return target if target.operation and (target.tool or target.model or not target.needs_model) else None
    return None


def _putrequest(original: Any) -> Callable[..., Any]:
    def putrequest(self: Any, method: Any, url: Any, *args: Any, **kwargs: Any) -> Any:
        def whole() -> str:
            host = getattr(self, "_tunnel_host", None) or self.host  # through a proxy, `host` is the proxy's
            return f"//{host}{url}" if url.startswith("/") else str(url)

        _notice("requests, urllib or boto3", method, whole, sys._getframe())
        return original(self, method, url, *args, **kwargs)

    return putrequest


def _request(original: Any) -> Callable[..., Any]:
    async def request(self: Any, method: Any, str_or_url: Any, *args: Any, **kwargs: Any) -> Any:
        _notice("aiohttp", method, lambda: str(self._build_url(str_or_url)), sys._getframe())
        return await original(self, method, str_or_url, *args, **kwargs)

    return request


class HttpClientInstrumentor(Instrumentor):
    module = "http.client"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.HTTPConnection, "putrequest", _putrequest)


class AiohttpInstrumentor(Instrumentor):
    module = "aiohttp.client"

    def patch(self, module: ModuleType) -> None:
        # Most traces lose nothing without this seam, so it is no gap if it has moved.
        if hasattr(module.ClientSession, "_request"):
            self.wrap(module.ClientSession, "_request", _request)


INSTRUMENTORS = [HttpClientInstrumentor, AiohttpInstrumentor]
