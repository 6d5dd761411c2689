"""An ASGI request as a run. Messages pass through as they are, when the application asks for them."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

from pramana import context, shells
from pramana.context import IMPORTING, Place, current, here
from pramana.inbound.credentials import names_to_keep
from pramana.inbound.request import SITE, Request, answering
from pramana.seam import Wait
from pramana_proto.words import RunKind

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[Any]]


async def answer(app: App, scope: Message, receive: Receive, send: Send) -> Any:
    if context.one_run or here() is None or scope.get("type") not in ("http", "lifespan"):
        return await app(scope, receive, send)
    if scope["type"] == "lifespan":
        return await _lifespan(app, scope, receive, send)
    return await AsgiRequest(scope, receive, send, names_to_keep()).call(app)


async def _lifespan(app: App, scope: Message, receive: Receive, send: Send) -> Any:
    """What start-up reads is state that every request may use, just like what modules read on import."""
    outer = current.get()
    current.set(Place(context.process, IMPORTING) if context.process else outer)
    try:
        return await app(scope, receive, send)
    finally:
        current.set(outer)


class AsgiRequest(Request):
    def __init__(self, scope: Message, receive: Receive, send: Send, keep: list[str]) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        head = {
            "method": scope.get("method", "GET"),
            "path": scope.get("path", "/"),
            "query": _text(scope.get("query_string") or b""),
            "http_version": scope.get("http_version", "1.1"),
            "raw_path": _text(scope.get("raw_path") or b"").partition("?")[0],
            "scope": {key: scope[key] for key in ("asgi", "scheme", "root_path", "client", "server") if key in scope},
        }
        scope["headers"] = _reusable(scope.get("headers", []))
        super().__init__(RunKind.ASGI, head, _decoded(scope["headers"]), keep)
        self.messages = 0  # that were sent
        self.complete = False  # the response is
        self.disconnect: Wait | None = None  # ends if the client goes away, with how many messages it had by then
        self._gone = False

    async def call(self, app: App) -> Any:
        outer = answering.get()
        answering.set(self)
        try:
            return await shells.acall(self, app, (self._scope, self.receive, self.send), {})
        finally:
            answering.set(outer)

    def route(self) -> str:
        path = getattr(self._scope.get("route"), "path", None) or self._scope.get("path_template")  # or Litestar's
        return self.named_route or (path if isinstance(path, str) else "")

    async def receive(self) -> Message:
        self.disconnect = self.disconnect or self.run.mode.wait("disconnect", self.lane, SITE)
        self.asking = True
        message = await self._receive()
        if message["type"] == "http.request":
            self.arrived(message.get("body", b""), last=not message.get("more_body"))
        elif not (self.complete or self._gone):
            self._gone = True
            self.disconnect.settle(self.messages)
        return message

    async def send(self, message: Message) -> None:
        if message.get("type") == "http.response.start":
            if "headers" in message:
                message["headers"] = _reusable(message["headers"])
            self.responded(int(message.get("status", 0)), _decoded(message.get("headers", ())))
        elif message.get("type") == "http.response.body":
            self.sent.add(message.get("body", b""))
            self.complete = not message.get("more_body")
        try:
            await self._send(message)
        except OSError:  # how newer servers say that the client has gone
            self.response.setdefault("cut_after", self.messages)
            raise
        self.messages += 1


def _reusable(headers: Any) -> Any:
    return list(headers) if isinstance(headers, Iterator) else headers


def _decoded(headers: Iterable[tuple[Any, Any]]) -> list[tuple[str, str]]:
    return [(_text(name).lower(), _text(value)) for name, value in headers]


def _text(field: Any) -> str:
    return field.decode("latin-1") if isinstance(field, bytes | bytearray) else str(field)
