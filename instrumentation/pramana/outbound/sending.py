"""A request that the agent is about to send, described as a step."""

from types import FrameType
from typing import Any

from msgspec import Struct

from pramana.call_site import step_site
from pramana.capture import TOO_LARGE, Snapshot, capture_request
from pramana.context import Place
from pramana.instrumentors.traffic import note_host
from pramana.outbound.bodies import model_in
from pramana.outbound.endpoints import BOUNDARY, Target, target_of
from pramana.outbound.headers import reply_headers, request_headers
from pramana.privacy.placeholders import secrets
from pramana.seam import Call
from pramana_proto.http import Reply, Request
from pramana_proto.limits import MAX_PAYLOAD
from pramana_proto.words import Form, Kind

_MODEL, _HTTP = Kind.MODEL, Form.HTTP  # Python 3.11 is slow to look up an enum's member


def check_library(module: Any) -> None:
    """Fail while patching if the private names that are read here have moved. The public ones cost ten times more."""
    request = module.Request("POST", "http://host/path", headers={"Name": "value"}, content=b"body")
    found = str(request.url._uri_reference), request._content, (b"Name", b"name", b"value") in request.headers._list
    if found != ("http://host/path", b"body", True) or module.Response(200, content=b"body")._content != b"body":
        raise AttributeError("its requests are kept in another form")
    hash(request.url._uri_reference)


def target(request: Any) -> Target | None:
    """None for traffic that is not a provider's."""
    try:
        found = target_of(request.method, request.url._uri_reference, request_headers(request.headers._list))
    except (AttributeError, TypeError, ValueError):
        return None  # not a request: let the library say so
    for credential in found.credentials:
        secrets.add_credential(credential)
    if found.operation or found.tool:
        return found
    note_host(found.host)
    return None


def needs_reading(request: Any) -> bool:
    """Unless it says that it is too large to be recorded."""
    if hasattr(request, "_content"):
        return False
    length = request.headers.get("content-length", "")
    return not (length.isdigit() and int(length) > MAX_PAYLOAD)


class Sending(Struct):
    """It is also the exchange, for a mode that sends requests itself."""

    module: Any
    original: Any  # the client's own `send`
    client: Any
    live: Any  # the request
    options: dict[str, Any]
    target: Target
    payload: bytes = b""
    holds_secret: bool = True

    def describe(self, place: Place, frame: FrameType) -> Call | None:
        """None if it turns out to be no provider's."""
        target, whole = self.target, getattr(self.live, "_content", None)
        body = (whole or b"").replace(target.boundary, BOUNDARY) if target.boundary else whole or b""
        model = target.model or model_in(body)
        if target.operation and (model or not target.needs_model):
            kind, name = _MODEL, target.operation
        elif target.tool:
            kind, name = Kind.TOOL, target.tool
        else:
            note_host(target.host)
            return None
        self.payload = target.head + body
        given = TOO_LARGE if whole is None else capture_request(self.payload)
        self.holds_secret = given.data is not self.payload and not (given.data and given.data.endswith(body))
        site = step_site(frame, place.lane)
        return Call(kind, name, place, site, given, _HTTP, target.read_only, False, False, model, target.provider, self)

    def request(self) -> bytes:
        return self.payload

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
        wanted, live = Request.unpack(payload), self.live
        url = live.url if wanted.url == self.target.url else live.url.copy_with(path=self.module.URL(wanted.url).path)
        headers = {k: v for k, v in live.headers.items() if k not in ("content-length", "transfer-encoding")}
        request = self.module.Request(
            wanted.method, url, headers=headers | wanted.headers, content=wanted.body, extensions=live.extensions
        )
        return self.original(self.client, request, **self.options | {"stream": False})


def _whole_reply(response: Any) -> bytes:
    return Reply(response.status_code, reply_headers(response.headers._list), response.content).pack()
