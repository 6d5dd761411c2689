"""A request as a run, in either protocol: what came in, as far as the application read it, and what went out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from msgspec.structs import replace

from pramana import context
from pramana.call_site import printable
from pramana.capture import Snapshot
from pramana.context import NO_INPUT, NOWHERE, Lane, current, here
from pramana.context_variables import context_variable
from pramana.inbound.body import Body
from pramana.inbound.credentials import Credentials, Headers
from pramana.runs import Running
from pramana.seam import Captured, Opening, Source
from pramana_proto.errors import UnrecordableError
from pramana_proto.limits import MIB
from pramana_proto.reads import Site
from pramana_proto.words import Kind, RunKind

LATE_BODY = "request body"  # the read that holds a body that was not yet whole at the first step
SITE = Site("pramana", "request")
_BODY = Source(Kind.INPUT, lambda *_: None)
_METHODS = re.compile(r"GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|QUERY")
_MOST_PIECES = 10_000
answering: ContextVar["Request | None"] = context_variable("pramana.request", None)


def is_outermost() -> bool:
    """An application that is mounted in another, or called within a run, is part of that run."""
    place = None if context.one_run else here()
    return place is not None and not place.hidden and (place.run is context.process or place.run.kind is RunKind.LINKED)


class Request(Running):
    """`head` has the method, path and query, and whatever else of the protocol a replay needs."""

    def __init__(self, kind: RunKind, head: dict[str, Any], headers: Headers, keep: list[str]) -> None:
        self._credentials = Credentials(keep)
        self.headers = self._credentials.request_headers(headers)
        self._head = head | {"query": self._credentials.query(head["query"]), "headers": self.headers, "kept": keep}
        self._method = head["method"] if _METHODS.fullmatch(head["method"]) else "HTTP"
        self.named_route = ""
        self.lane = Lane("request")  # for what the client decides, whichever task happens to be listening
        self.traced = False  # it has taken a step
        self.received, self._clean = Body(), b""
        self._pieces: list[int] = []
        self._whole = self._recorded = False
        self.asking = False  # the application has asked for more of the body than has arrived
        self.response: dict[str, Any] = {}
        self.sent = Body()
        traceparent = self.headers.get("traceparent", "")
        self._opening = Opening(kind, self._method, NOWHERE, NO_INPUT, "", True, traceparent)
        super().__init__(replace(self._opening, completed=self._completed_opening))
        self.run.credentials = self._credentials.forms
        if "transfer-encoding" not in self.headers and head["http_version"] in ("1.0", "1.1"):
            self._whole = self.headers.get("content-length", "0") == "0"

    def route(self) -> str:
        """The pattern that the path matched. The path itself is content, which a trace's name must not hold."""
        return self.named_route

    def arrived(self, piece: bytes, *, last: bool) -> None:
        self.asking = False
        if not self._whole:
            self.received.add(piece)
            if piece and len(self._pieces) < _MOST_PIECES:
                self._pieces.append(len(piece))
            self._whole = last
            if last:
                if self.received.size <= MIB and "content-encoding" not in self.headers:
                    self._clean = self._clean_body()  # now: the first step's arguments are captured before it is
                self._record_late_body()

    def responded(self, status: int, headers: Headers) -> None:
        self.response |= {"status": status, "headers": self._credentials.response_headers(headers)}

    def returned(self, value: Any) -> None:
        with self._ending():
            super().returned(self._response())

    def raised(self, error: BaseException) -> None:
        with self._ending():
            self._result["value"] = self._snapshot.take(self._response())
            super().raised(error)

    def _completed_opening(self) -> Opening:
        """At the first step. By then the request has usually been routed, and its body read."""
        self.traced, self._recorded = True, self._whole
        snapshot = Snapshot()
        snapshot.hides_headers = False  # `Credentials` has seen to them
        given = snapshot.payload(snapshot.take(self._head | (self._body() if self._whole else {})))
        given = Captured(given.data, given.redacted, given.gap or self._snapshot.gap)
        return replace(self._opening, name=printable(f"{self._method} {self.route()}".rstrip()), input=given)

    def _body(self) -> dict[str, Any]:
        body = self._clean or self._clean_body()
        return {"body": body, "whole": self._whole, "asking": self.asking, "pieces": self._pieces}

    def _clean_body(self) -> bytes:
        body = self._read(self.received, self.headers, "request")
        return self._credentials.body(body, self.headers.get("content-type", ""))

    def _record_late_body(self) -> None:
        if self.traced and not (self._recorded or self.run.ended):
            self._recorded = True
            self.run.mode.read(_BODY, LATE_BODY, self.lane, SITE, self._body)

    def _response(self) -> dict[str, Any] | None:
        if not self.traced and self.run.mode.given is None:
            return None
        return self.response | {"body": self._read(self.sent, self.response.get("headers", {}), "response")}

    def _read(self, body: Body, headers: dict[str, str], which: str) -> bytes:
        try:
            return body.read(headers.get("content-encoding", ""))
        except UnrecordableError as error:
            self._snapshot.gap = f"the {which}'s body: {error}"
            return b""

    @contextmanager
    def _ending(self) -> Iterator[None]:
        token = current.set(self.place)  # where its credentials are masked
        try:
            self._record_late_body()
            yield
        finally:
            current.reset(token)
            self.received.close()
            self.sent.close()
