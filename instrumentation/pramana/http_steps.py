"""One HTTP call to a model provider, as it is performed and as it is served. Streams pass through as they arrive."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import accumulate, pairwise
from types import FrameType
from typing import Any

from pramana import endpoints
from pramana.call_site import step_site
from pramana.capture import TOO_LARGE, Snapshot, capture_reply, capture_request
from pramana.context import Place
from pramana.endpoints import Endpoint
from pramana.instrumentors.traffic import note_host
from pramana.placeholders import secrets
from pramana.seam import Call, Ticket
from pramana.shells import outcome_of
from pramana.value_steps import place_inside
from pramana_proto.http import Reply, Request
from pramana_proto.limits import MAX_PAYLOAD
from pramana_proto.values import from_tree
from pramana_proto.words import Form, Kind, Outcome

_BOUNDARY = "pramana-boundary"  # a multipart body's own is random
_ID_IN_PATH = re.compile(r"/[^/]*(?:\d[^/]{5}|[^/]{5}\d|[-_][^/]{12})[^/]*")


class Library:
    """httpx or httpx2, each of which accepts only streams of its own classes."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.tee = type("Tee", (_Tee, module.SyncByteStream), {})
        self.async_tee = type("Tee", (_AsyncTee, module.AsyncByteStream), {})
        self.served_stream = type("Served", (_Served, module.SyncByteStream), {})
        self.async_served_stream = type("Served", (_AsyncServed, module.AsyncByteStream), {})

    def step(self, place: Place, request: Any) -> "HttpStep | None":
        """None for traffic that is not a provider's."""
        try:
            headers, user_agent = endpoints.request_headers(request.headers.raw)
            target = endpoints.endpoint(str(request.url), user_agent)
        except (AttributeError, TypeError, ValueError):
            return None  # not a request: let the library say so
        if target.provider or (target.operation and request.method == "POST"):
            return HttpStep(self.module, place, request, target, headers)
        note_host(target.host)
        return None


class HttpStep:
    ticket: Ticket

    def __init__(self, module: Any, place: Place, request: Any, target: Endpoint, headers: dict[str, str]) -> None:
        self._module, self._place, self._request, self._target, self._headers = module, place, request, target, headers
        self._status, self._encoding = 0, ""
        self._reply_headers: dict[str, str] = {}
        self._pieces: list[bytes] = []
        self._streamed = self._finished = False
        self._size = 0
        self.needs_reading = not hasattr(request, "_content")
        length = request.headers.get("content-length", "") if self.needs_reading else ""
        self._too_large = length.isdigit() and int(length) > MAX_PAYLOAD
        self.needs_reading &= not self._too_large

    def describe(self, frame: FrameType, send: Any, client: Any, options: dict[str, Any]) -> Call | None:
        request, target, headers = self._request, self._target, self._headers
        body = b"" if self._too_large else request.content
        model = target.model or endpoints.model_in(body)
        if target.operation and request.method == "POST" and (model or target.operation not in ("messages", "")):
            if not (model or target.provider or target.path.endswith("/chat/completions")):
                note_host(target.host)
                return None
            kind, name = Kind.MODEL, target.operation
        elif target.provider:
            kind, name = Kind.TOOL, f"{request.method} {_ID_IN_PATH.sub('/*', target.path)}"
        else:
            note_host(target.host)
            return None
        if boundary := headers.get("content-type", "").partition("boundary=")[2]:
            body = body.replace(boundary.encode("latin-1"), _BOUNDARY.encode())
            headers["content-type"] = headers["content-type"].replace(boundary, _BOUNDARY)
        self._live, self._sending = Request(request.method, target.url, headers, body), (send, client, options)
        given = TOO_LARGE if self._too_large else capture_request(self._live)
        self._saw_secret = given.data is None or not given.data.endswith(body)
        provider = target.provider or ("anthropic" if name == "messages" else "openai")
        site, read_only = step_site(frame, self._place.lane), request.method == "GET"
        self._call = Call(kind, name, self._place, site, given, Form.HTTP, read_only, model=model, provider=provider)
        self._call.exchange = self
        return self._call

    # Performed

    def inside(self) -> Place:
        self._call.exchange = None  # or the two would keep each other, and the request, until a collection
        return place_inside(self._call, self.ticket)

    def arrived(self, response: Any, tee: Callable[..., Any]) -> Any:
        raw = response.headers.raw
        self._status, self._reply_headers = response.status_code, endpoints.reply_headers(raw)
        if hasattr(response, "_content"):
            self._pieces.append(response.content)
            self.finish()
        else:
            self._streamed, self._encoding = True, response.headers.get("content-encoding", "")
            self.ticket.cut_short = self.abandon
            self.ticket.piece()
            response.stream = tee(self, response.stream)
        return response

    def piece(self, data: bytes) -> None:
        self._size += len(data)
        if self._size <= MAX_PAYLOAD:
            self._pieces.append(data)
        self.ticket.piece()

    def abandon(self) -> None:
        self.finish(GeneratorExit())

    def finish(self, error: BaseException | None = None) -> None:
        if self._finished:
            return
        self._finished, self.ticket.cut_short = True, None
        outcome = Outcome.RETURNED if error is None else outcome_of(error)
        pieces = self._decoded() if self._encoding else self._pieces
        body, sizes = b"".join(pieces), list(map(len, pieces)) if self._streamed else []
        tree = Snapshot().take(error) if outcome is Outcome.RAISED else None
        reply = Reply(self._status, self._reply_headers, body, sizes, tree)
        fields: dict[str, Any] = endpoints.usage_in(body)
        if outcome is Outcome.RAISED or self._status >= 400:
            fields["detail"] = type(error).__qualname__ if outcome is Outcome.RAISED else str(self._status)
        output = TOO_LARGE if self._size > MAX_PAYLOAD else capture_reply(reply, saw_secret=self._saw_secret)
        self.ticket.finish(outcome, output, **fields)

    def _decoded(self) -> list[bytes]:
        """Stored decompressed, so that a replay needs no decompressor. One piece comes out for each that went in."""
        decoded: list[bytes] = []

        def feed() -> Iterator[bytes]:
            for piece in self._pieces:
                decoded.append(b"")
                yield piece

        with suppress(self._module.DecodingError):
            for data in self._module.Response(
                200, headers={"content-encoding": self._encoding}, content=feed()
            ).iter_bytes():
                decoded[-1] += data
        return decoded

    # Served

    def first_turn(self) -> int | None:
        """A streamed reply's first piece is its head."""
        self._call.exchange = None
        self._reply = Reply.unpack(secrets.unmask(self.ticket.payload)) if self.ticket.payload else Reply(0)
        cut_short = self._reply.status and self.ticket.outcome != Outcome.RETURNED
        self._streamed = bool(self._reply.pieces or cut_short)
        return 0 if self._streamed else None

    def served(self, stream: Callable[..., Any]) -> Any:
        reply = self._reply
        self._place.lane.backing_off = reply.status >= 400 and not self.ticket.fresh
        if not reply.status:
            self.served_end()
        body = {"stream": stream(self)} if self._streamed else {"content": reply.body}
        response = self._module.Response(reply.status, headers=reply.headers, request=self._request, **body)
        response.elapsed = timedelta()
        return response

    def served_pieces(self) -> list[bytes]:
        """Placeholders and redaction may have changed the body's length, so the last piece takes what is left."""
        body, sizes = self._reply.body, self._reply.pieces
        return [body[start:end] for start, end in pairwise([0, *accumulate(sizes[:-1]), None])] if sizes else []

    def served_end(self) -> None:
        if self._reply.error:
            self._place.lane.backing_off = not self.ticket.fresh
            error = from_tree(self._reply.error)
            if isinstance(error, self._module.RequestError):
                error.request = self._request
            raise error

    # The exchange, for a mode that sends requests itself

    def request(self) -> bytes:
        return self._live.pack()

    def send(self, request: bytes) -> bytes:
        try:
            return _whole_reply(self._send(request))
        except Exception as error:
            return Reply(0, error=Snapshot().take(error)).pack()

    async def asend(self, request: bytes) -> bytes:
        try:
            return _whole_reply(await self._send(request))
        except Exception as error:
            return Reply(0, error=Snapshot().take(error)).pack()

    def _send(self, payload: bytes) -> Any:
        """Always to the live request's host, which is the only one that its credentials were meant for."""
        wanted, live, (send, client, options) = Request.unpack(payload), self._request, self._sending
        url = live.url.copy_with(path=self._module.URL(wanted.url).path) if wanted.url != self._live.url else live.url
        headers = {k: v for k, v in live.headers.items() if k not in ("content-length", "transfer-encoding")}
        request = self._module.Request(
            wanted.method, url, headers=headers | wanted.headers, content=wanted.body, extensions=live.extensions
        )
        return send(client, request, **options | {"stream": False})


def _whole_reply(response: Any) -> bytes:
    return Reply(response.status_code, endpoints.reply_headers(response.headers.raw), response.content).pack()


class _Stream:
    def __init__(self, step: HttpStep, inner: Any = None) -> None:
        self._step, self._inner = step, inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_inner"), name)


class _Tee(_Stream):
    def __iter__(self) -> Iterator[bytes]:
        try:
            for data in self._inner:
                self._step.piece(data)
                yield data
        except BaseException as error:
            self._step.finish(error)
            raise
        self._step.finish()

    def close(self) -> None:
        self._step.abandon()
        self._inner.close()


class _AsyncTee(_Stream):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        step, inner = self._step, aiter(self._inner)
        try:
            step.ticket.expect()
            async for data in inner:
                step.piece(data)
                yield data
                step.ticket.expect()
            await self._inner.aclose()  # now, so that nothing waits between the step's end and the agent
        except BaseException as error:
            step.finish(error)
            if hasattr(inner, "aclose"):
                await inner.aclose()
            raise
        step.finish()

    async def aclose(self) -> None:
        self._step.abandon()
        await self._inner.aclose()


class _Served(_Stream):
    def __iter__(self) -> Iterator[bytes]:
        for index, data in enumerate(self._step.served_pieces(), 1):
            self._step.ticket.wait(index)
            yield data
        self._step.ticket.wait()
        self._step.served_end()

    def close(self) -> None:
        self._step.ticket.drop()


class _AsyncServed(_Stream):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        for index, data in enumerate(self._step.served_pieces(), 1):
            await self._step.ticket.await_(index)
            yield data
        await self._step.ticket.await_()
        self._step.served_end()

    async def aclose(self) -> None:
        self._step.ticket.drop()
