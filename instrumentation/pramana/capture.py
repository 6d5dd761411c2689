"""Turns values and wire bytes into payloads that may leave the process, and payloads back into values.

Nothing here raises into the agent: what cannot be captured comes back with the reason for a gap.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from pramana import context
from pramana.placeholders import secrets
from pramana.seam import Captured
from pramana_proto.errors import UnrecordableError
from pramana_proto.http import Reply, Request
from pramana_proto.limits import MAX_PAYLOAD, MIB
from pramana_proto.values import Encoder

if TYPE_CHECKING:
    from pramana.redaction import Redactor

redactor: "Redactor | None" = None
TOO_LARGE = Captured(None, gap=f"a payload is past the limit of {MAX_PAYLOAD // MIB} MiB")


class Snapshot:
    """Encodes the parts of one payload, each at its own moment."""

    __slots__ = ("_encoder", "gap")

    def __init__(self) -> None:
        self._encoder = Encoder(secrets.add_credential)
        self.gap = ""

    def take(self, value: Any, *, whole: bool = False) -> Any:
        """A value's tree. Unless it is needed `whole`, parts that cannot be recorded only leave their type."""
        encoder = self._encoder
        try:
            tree = encoder.encode(value)
        except Exception as error:
            self._encoder = Encoder(secrets.add_credential)
            self.gap = _reason(error)
            return {"$": "opaque", "type": type(value).__qualname__}
        if encoder.opaque:
            if whole:
                self.gap = f"a value of type {encoder.opaque[0]} cannot be recorded"
            encoder.opaque.clear()
        return tree

    def payload(self, tree: Any, *, parts: bool = False) -> Captured:
        """With `parts`, the tree's own keys are ours (`value`, `error`) and the redactor does not see them."""
        try:
            data = secrets.mask(orjson.dumps(tree))
            if redactor is None:
                return Captured(data, False, self.gap) if len(data) <= MAX_PAYLOAD else TOO_LARGE
            masked = orjson.loads(data)
            clean = _redact(lambda r: {k: r.tree(v) for k, v in masked.items()} if parts else r.tree(masked))
            return within_limit(orjson.dumps(clean), clean != masked, self.gap)
        except Exception as error:
            return Captured(None, gap=_reason(error))


def capture(value: Any) -> Captured:
    snapshot = Snapshot()
    return snapshot.payload(snapshot.take(value))


def capture_request(request: Request) -> Captured:
    try:
        url, body = secrets.mask(request.url.encode()).decode(), secrets.mask(request.body)
        redacted = False
        if redactor:
            clean = _redact(lambda r: (r.text(url), _redact_body(r, body)))
            (url, body), redacted = clean, clean != (url, body)
        return within_limit(Request(request.method, url, request.headers, body).pack(), redacted)
    except Exception as error:
        return Captured(None, gap=_reason(error))


def capture_reply(reply: Reply, *, saw_secret: bool) -> Captured:
    """A model can only repeat a secret that it `saw`, so other streams need not be put together to look for one."""
    try:
        kind, body = reply.headers.get("content-type", ""), secrets.mask(reply.body)
        if (saw_secret or redactor) and "amazon.eventstream" in kind:
            raise UnrecordableError("a secret or redacted text cannot be taken out of a binary event stream")
        if saw_secret and "event-stream" in kind:
            from pramana.reassembly import rewrite_stream

            body = rewrite_stream(body, _mask_text, lambda event: event)
        error = reply.error and orjson.loads(secrets.mask(orjson.dumps(reply.error)))
        redacted = False
        if redactor:
            clean = _redact(lambda r: (_redact_body(r, body, stream="event-stream" in kind), r.tree(error)))
            (body, error), redacted = clean, clean != (body, error)
        if body is not reply.body or error:
            reply = replace(reply, body=body, error=error)
        return within_limit(reply.pack(), redacted)
    except Exception as failure:
        return Captured(None, gap=_reason(failure))


def served_tree(payload: bytes) -> Any:
    return orjson.loads(secrets.unmask(payload))


def _mask_text(text: str) -> str:
    return str(orjson.loads(secrets.mask(orjson.dumps(text))))


def _redact_body(redactor: "Redactor", body: bytes, *, stream: bool = False) -> bytes:
    if stream:
        from pramana.reassembly import rewrite_stream

        # An event that was cut off halfway cannot be decoded, so it cannot be kept.
        return rewrite_stream(body[: body.rfind(b"\n") + 1], redactor.text, redactor.json)
    try:
        data = orjson.loads(body)
    except orjson.JSONDecodeError:
        return redactor.text(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    clean = redactor.json(data)
    return body if clean == data else orjson.dumps(clean)


def _redact(work: Callable[["Redactor"], Any]) -> Any:
    """What the redactor itself reads or prints is no decision of the agent's."""
    assert redactor is not None
    place = context.here()
    token = context.current.set(place and place._replace(hidden=True))
    try:
        return work(redactor)
    except Exception as error:
        raise UnrecordableError(f"the redactor {redactor.name} raised {type(error).__name__}") from error
    finally:
        context.current.reset(token)


def within_limit(data: bytes, redacted: bool = False, gap: str = "") -> Captured:
    return Captured(data, redacted, gap) if len(data) <= MAX_PAYLOAD else TOO_LARGE


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, UnrecordableError) else f"a value could not be read: {type(error).__name__}"
