"""A provider call as it is performed. A stream passes through as it arrives, and is copied on the way."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

from pramana.capture import TOO_LARGE, Snapshot, capture_reply
from pramana.outbound.bodies import usage_in
from pramana.outbound.headers import reply_headers
from pramana.outbound.sending import Sending
from pramana.seam import Ticket
from pramana.shells import outcome_of
from pramana_proto.http import pack_reply
from pramana_proto.limits import MAX_PAYLOAD
from pramana_proto.words import Outcome

_RETURNED = Outcome.RETURNED


class PerformedCall:
    def __init__(self, sending: Sending, ticket: Ticket) -> None:
        self._module, self._saw_secret, self.ticket = sending.module, sending.holds_secret, ticket
        self._status, self._encoding, self._finished = 0, "", False
        self._headers: dict[str, str] = {}
        self._pieces: list[bytes] = []
        self._room = MAX_PAYLOAD

    def arrived(self, response: Any, tee: Callable[..., Any]) -> Any:
        self._status, self._headers = response.status_code, reply_headers(response.headers._list)
        if (body := getattr(response, "_content", None)) is not None:
            self._finish(_RETURNED, body, [])
        else:
            self._encoding = response.headers.get("content-encoding", "")
            self.ticket.cut_short = self.abandon
            self.ticket.piece()
            response.stream = tee(self, response.stream)
        return response

    def piece(self, data: bytes) -> None:
        self._room -= len(data)
        if self._room >= 0:
            self._pieces.append(data)
            self.ticket.piece()

    def abandon(self) -> None:
        if not self._finished:
            self.end(GeneratorExit())

    def end(self, error: BaseException | None = None) -> None:
        """Of a stream, or of a call that got no reply."""
        if not self._finished:
            outcome, pieces = _RETURNED if error is None else outcome_of(error), self._decoded()
            raised = error if outcome is Outcome.RAISED else None
            self._finish(outcome, b"".join(pieces), list(map(len, pieces)), raised)

    def _finish(self, outcome: Outcome, body: bytes, sizes: list[int], error: BaseException | None = None) -> None:
        self._finished, self.ticket.cut_short = True, None
        tree = None if error is None else Snapshot().take(error)
        reply = pack_reply(self._status, self._headers, body, sizes, tree)
        output = capture_reply(reply, saw_secret=self._saw_secret) if self._room >= 0 else TOO_LARGE
        if error is None and self._status < 400:
            self.ticket.finish(outcome, output, tokens=usage_in(body))
        else:
            detail = str(self._status) if error is None else type(error).__qualname__
            self.ticket.finish(outcome, output, tokens=usage_in(body), detail=detail)

    def _decoded(self) -> list[bytes]:
        """Stored decompressed, so that a replay needs no decompressor. One piece comes out for each that went in."""
        if not self._encoding:
            return self._pieces
        decoded: list[bytes] = []

        def feed() -> Iterator[bytes]:
            for piece in self._pieces:
                decoded.append(b"")
                yield piece

        with suppress(self._module.DecodingError):
            response = self._module.Response(200, headers={"content-encoding": self._encoding}, content=feed())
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
        piece = self._call.piece
        try:
            for data in self._inner:
                piece(data)
                yield data
        except BaseException as error:
            self._call.end(error)
            raise
        self._call.end()

    def close(self) -> None:
        self._call.abandon()
        self._inner.close()


class AsyncTee(_Tee):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        call, inner = self._call, aiter(self._inner)
        try:
            call.ticket.expect()
            async for data in inner:
                call.piece(data)
                yield data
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
