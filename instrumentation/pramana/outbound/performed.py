"""A provider call as it is performed. A stream passes through as it arrives, and is copied on the way."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from pramana.capture import TOO_LARGE, Snapshot, capture_reply
from pramana.outbound.bodies import usage_in
from pramana.outbound.headers import reply_headers
from pramana.outbound.sending import Sending
from pramana.seam import Ticket
from pramana.shells import outcome_of
from pramana_proto.http import pack_reply
from pramana_proto.limits import MAX_PAYLOAD
from pramana_proto.words import Outcome

_RETURNED, _RAISED, _ABANDONED = Outcome.RETURNED, Outcome.RAISED, Outcome.ABANDONED


class PerformedCall(Struct):
    sending: Sending
    ticket: Ticket
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    streamed: bool = False
    pieces: list[bytes] = field(default_factory=list)
    too_large: bool = False
    encoding: str = ""
    finished: bool = False

    def arrived(self, response: Any, tee: Callable[..., Any]) -> Any:
        self.status, self.headers = response.status_code, reply_headers(response.headers._list)
        if (body := getattr(response, "_content", None)) is not None:
            self._finish(_RETURNED, body, [])
        else:
            self.encoding = response.headers.get("content-encoding", "")
            self.streamed, self.ticket.cut_short = True, self.abandon
            if self.ticket.rivals:
                self.ticket.piece(0)
            response.stream = tee(self, response.stream)
        return response

    def check_piece(self, room: int) -> None:
        """The newest, if it left no room or if other lanes are going."""
        if room < 0:
            self.too_large = True
            self.pieces.pop()
        else:
            self.ticket.piece(len(self.pieces))

    def abandon(self) -> None:
        self._end(_ABANDONED)

    def end(self, error: BaseException | None = None) -> None:
        """Of a stream, or of a call that got no reply."""
        outcome = _RETURNED if error is None else outcome_of(error)
        self._end(outcome, error if outcome is _RAISED else None)

    def _end(self, outcome: Outcome, error: BaseException | None = None) -> None:
        if not self.finished:
            pieces = self._decoded() if self.encoding else self.pieces
            self._finish(outcome, b"".join(pieces), [*map(len, pieces)], error)

    def _finish(self, outcome: Outcome, body: bytes, sizes: list[int], error: BaseException | None = None) -> None:
        ticket, pieces = self.ticket, self.streamed + len(self.pieces)  # a stream's head is its first
        self.finished, ticket.cut_short = True, None
        reply = pack_reply(self.status, self.headers, body, sizes, None if error is None else Snapshot().take(error))
        output = TOO_LARGE if self.too_large else capture_reply(reply, saw_secret=self.sending.holds_secret)
        if error is None and self.status < 400:
            ticket.finish(outcome, output, tokens=usage_in(body), pieces=pieces)
        else:
            detail = str(self.status) if error is None else type(error).__qualname__
            ticket.finish(outcome, output, tokens=usage_in(body), pieces=pieces, detail=detail)

    def _decoded(self) -> list[bytes]:
        """Stored decompressed, so that a replay needs no decompressor. One piece comes out for each that went in."""
        decoded: list[bytes] = []
        module = self.sending.module

        def feed() -> Iterator[bytes]:
            for piece in self.pieces:
                decoded.append(b"")
                yield piece

        with suppress(module.DecodingError):
            response = module.Response(200, headers={"content-encoding": self.encoding}, content=feed())
            for data in response.iter_bytes():
                decoded[-1] += data
        return decoded


class _Tee:
    def __init__(self, call: PerformedCall, inner: Any) -> None:
        self._call, self._inner = call, inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_inner"), name)


class Tee(_Tee):
    def __iter__(self) -> Iterator[bytes]:
        call, pieces, rivals, room = self._call, self._call.pieces, self._call.ticket.rivals, MAX_PAYLOAD
        try:
            for data in self._inner:
                pieces.append(data)
                if (room := room - len(data)) < 0 or rivals:
                    call.check_piece(room)
                yield data
        except BaseException as error:
            call.end(error)
            raise
        call.end()

    def close(self) -> None:
        self._call.abandon()
        self._inner.close()


class AsyncTee(_Tee):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        call, inner, rivals, room = self._call, aiter(self._inner), self._call.ticket.rivals, MAX_PAYLOAD
        try:
            call.ticket.expect()
            async for data in inner:
                call.pieces.append(data)
                if (room := room - len(data)) < 0 or rivals:
                    call.check_piece(room)
                yield data
                if rivals:
                    call.ticket.expect()
            await self._inner.aclose()  # now, so that nothing waits between the step's end and the agent
        except BaseException as error:
            call.end(error)
            if hasattr(inner, "aclose"):
                await inner.aclose()
            raise
        call.end()

    async def aclose(self) -> None:
        self._call.abandon()
        await self._inner.aclose()
