"""Clients whose calls are not recorded. A model call through one is a lost decision, so it leaves a gap."""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from pramana.call_site import printable, step_site
from pramana.context import Place, here
from pramana.instrumentors.base import Instrumentor
from pramana.outbound.endpoints import target_of
from pramana.seam import Call, Captured
from pramana_proto.origin import module_name, package_of
from pramana_proto.words import Form, Kind, Outcome

_HEAD = re.compile(rb"(\w+) (\S+) HTTP/1\.[01]\r\n(?:[^\r]+\r\n)*?host: *([^\r]+)", re.IGNORECASE)
_UPGRADE = re.compile(rb"\r\nupgrade: *websocket", re.IGNORECASE)
_LIVE_PATH = re.compile(r"/(?:v1|openai)/(?:realtime|responses)/?$|[./]BidiGenerateContent")
_GRPC_METHOD = re.compile(
    rb"/google\.(?:ai\.generativelanguage|cloud\.aiplatform)\..*(?:Generate|Embed|Predict)\w*$"
    rb"|/xai_api\.(?:Chat/GetCompletion|Sample/|Embedder/|Image/)"
)
_SURE = ("/v1/responses", "/v1/completions", "/v1/embeddings")  # at any host, such as a gateway
_PLUMBING = ("asyncio", "anyio", "ssl", "socket")
_NOTICED_EARLIER = ("http", "aiohttp")


def _shown_place() -> Place | None:
    return place if (place := here()) and not place.hidden else None


def _lose(place: Place, operation: str, route: str, model: str = "") -> None:
    lost = Captured(None, gap=f"it went {printable(route)}, unrecorded: make the call in a tool")
    call = Call(Kind.MODEL, operation, place, step_site(sys._getframe(), place.lane), lost, Form.HTTP, model=model)
    place.run.mode.begin(call).finish(Outcome.RETURNED, Captured(None))


def _notice(client: str, method: Any, url: Callable[[], str], *, websocket: bool = False) -> None:
    """Only where the URL leaves no doubt, since the body is not seen."""
    target = None
    if place := _shown_place():
        with suppress(AttributeError, TypeError, ValueError):  # let the library say what is wrong with it
            target = target_of(str(method).upper(), url(), ())
    if not (place and target):
        return
    path = target.url.partition("?")[0]
    if websocket and _LIVE_PATH.search(path):
        _lose(place, "realtime", f"to {target.host} through a WebSocket")
    elif target.operation and (target.tool or target.model or not target.needs_model or path.endswith(_SURE)):
        _lose(place, target.operation, f"to {target.host} through {client}", target.model)


def _putrequest(original: Any) -> Callable[..., Any]:
    def putrequest(self: Any, method: Any, url: Any, *args: Any, **kwargs: Any) -> Any:
        def whole() -> str:
            host = getattr(self, "_tunnel_host", None) or self.host  # through a proxy, `host` is the proxy's
            return f"//{host}{url}" if url.startswith("/") else str(url)

        _notice("requests, urllib or boto3", method, whole)
        return original(self, method, url, *args, **kwargs)

    return putrequest


def _request(original: Any) -> Callable[..., Any]:
    async def request(self: Any, method: Any, str_or_url: Any, *args: Any, **kwargs: Any) -> Any:
        websocket = isinstance(headers := kwargs.get("headers"), Mapping) and "Sec-WebSocket-Key" in headers
        _notice("aiohttp", method, lambda: str(self._build_url(str_or_url)), websocket=websocket)
        return await original(self, method, str_or_url, *args, **kwargs)

    return request


def _write(original: Any) -> Callable[..., Any]:
    def write(self: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        """A library that speaks HTTP by itself still writes the head of its request to one of Python's sockets."""
        if type(data) is bytes and data.startswith((b"POST ", b"GET ")) and _shown_place():
            _notice_head(data[:16384], sys._getframe().f_back)
        return original(self, data, *args, **kwargs)

    return write


def _notice_head(data: bytes, frame: FrameType | None) -> None:
    client = ""
    while frame and (client := package_of(module_name(frame.f_globals))) in _PLUMBING:
        frame = frame.f_back
    if client not in _NOTICED_EARLIER and (head := _HEAD.match(data)):
        method, path, host = (part.decode("latin-1") for part in head.groups())
        url = f"//{host}{path}" if path.startswith("/") else path
        _notice(client, method, lambda: url, websocket=bool(_UPGRADE.search(data)))


def _remote_call(original: Any) -> Callable[..., Any]:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(self, "_method", None)
        if type(method) is bytes and _GRPC_METHOD.match(method) and (place := _shown_place()):
            _lose(place, printable(method.decode("latin-1").rpartition("/")[2]), "through gRPC")
        return original(self, *args, **kwargs)

    return call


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


class SocketWriteInstrumentor(Instrumentor):
    module = "socket"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.socket, "send", _write)
        self.wrap(module.socket, "sendall", _write)


class TlsWriteInstrumentor(Instrumentor):
    module = "ssl"

    def patch(self, module: ModuleType) -> None:
        for owner, name in ((module.SSLSocket, "send"), (module.SSLSocket, "sendall"), (module.SSLObject, "write")):
            self.wrap(owner, name, _write)


class GrpcInstrumentor(Instrumentor):
    module = "grpc._channel"

    def patch(self, module: ModuleType) -> None:
        for cls in [cls for name, cls in vars(module).items() if name.endswith("MultiCallable")]:
            for name in vars(cls).keys() & {"__call__", "with_call", "future"}:
                self.wrap(cls, name, _remote_call)


class AsyncGrpcInstrumentor(GrpcInstrumentor):
    module = "grpc.aio._channel"


INSTRUMENTORS = [
    *(HttpClientInstrumentor, AiohttpInstrumentor, SocketWriteInstrumentor, TlsWriteInstrumentor),
    *(GrpcInstrumentor, AsyncGrpcInstrumentor),
]
