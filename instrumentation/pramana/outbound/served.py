"""A provider call as it is served: a real response, which the real SDK parses again."""

from collections.abc import AsyncIterator, Callable, Iterator
from datetime import timedelta
from itertools import accumulate, pairwise
from typing import Any

from pramana.context import Lane
from pramana.outbound.sending import Sending
from pramana.privacy.placeholders import secrets
from pramana.seam import Ticket
from pramana_proto.http import Reply
from pramana_proto.values import from_tree
from pramana_proto.words import Outcome

_AT_ONCE = timedelta()


class ServedCall:
    def __init__(self, sending: Sending, ticket: Ticket, lane: Lane) -> None:
        self._module, self._request, self.ticket, self._lane = sending.module, sending.live, ticket, lane
        self._reply = reply = Reply.unpack(secrets.unmask(ticket.payload)) if ticket.payload else Reply(0)
        streamed = reply.pieces or (reply.status and ticket.outcome != Outcome.RETURNED)
        self.first_turn = 0 if streamed else None  # a streamed reply's first piece is its head

    def response(self, stream: Callable[..., Any]) -> Any:
        reply = self._reply
        self._lane.backing_off = reply.status >= 400 and not self.ticket.fresh
        if not reply.status:
            self.end()
        body = {"content": reply.body} if self.first_turn is None else {"stream": stream(self)}
        response = self._module.Response(reply.status, headers=reply.headers, request=self._request, **body)
        response.elapsed = _AT_ONCE
        return response

    def pieces(self) -> list[bytes]:
        """Placeholders and redaction may have changed the body's length, so the last piece takes what is left."""
        body, sizes = self._reply.body, self._reply.pieces
        return [body[start:end] for start, end in pairwise([0, *accumulate(sizes[:-1]), None])] if sizes else []

    def end(self) -> None:
        if self._reply.error:
            self._lane.backing_off = not self.ticket.fresh
            error = from_tree(self._reply.error)
            if isinstance(error, self._module.RequestError):
                error.request = self._request
            raise error


class _Stream:
    def __init__(self, call: ServedCall) -> None:
        self._call, self._ticket = call, call.ticket


class Stream(_Stream):
    def __iter__(self) -> Iterator[bytes]:
        for index, data in enumerate(self._call.pieces(), 1):
            self._ticket.wait(index)
            yield data
        self._ticket.wait()
        self._call.end()

    def close(self) -> None:
        self._ticket.drop()


class AsyncStream(_Stream):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        for index, data in enumerate(self._call.pieces(), 1):
            await self._ticket.await_(index)
            yield data
        await self._ticket.await_()
        self._call.end()

    async def aclose(self) -> None:
        self._ticket.drop()
