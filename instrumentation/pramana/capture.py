"""Turns values and wire bytes into payloads that may leave the process, and payloads back into values.

Nothing here raises into the agent: what cannot be captured comes back with the reason for a gap.
"""

from collections.abc import Callable
from typing import Any

import orjson
from msgspec.structs import replace

from pramana import call_site
from pramana.context import Hidden, current
from pramana.privacy.placeholders import secrets
from pramana.privacy.reassembly import is_stream, rewrite_stream
from pramana.privacy.redaction import Redactor
from pramana.seam import Captured
from pramana_proto.errors import UnrecordableError
from pramana_proto.foreign_json import parsed, written
from pramana_proto.http import Reply, Request
from pramana_proto.limits import MAX_PAYLOAD, MIB
from pramana_proto.signals import let_through
from pramana_proto.values import Encoder

redactor: Redactor | None = None
TOO_LARGE = Captured(None, gap=f"a payload is past the limit of {MAX_PAYLOAD // MIB} MiB")
_PER_ITEM = 16  # its record has a mark for each


class Snapshot(Encoder):
    """Encodes the parts of one payload, each at its own moment."""

    gap = ""
    item_count, _room = 0, MAX_PAYLOAD
    _items: bytearray | None = None  # as JSON, each after a comma
    hide = staticmethod(secrets.add_credential)  # type: ignore[assignment]
    hides_headers = True

    def hide_header(self, secret: str) -> None:
        """What a client sent is masked in its own run alone, or it could blank a word in all traces."""
        own = place.run.credentials if (place := current.get()) else ()
        if self.hides_headers and self.revision >= 1 and secret.encode(errors="replace") not in own:
            secrets.add_credential(secret)

    def take(self, value: Any, *, whole: bool = False) -> Any:
        """A value's tree. Unless it is needed `whole`, parts that cannot be recorded only leave their type."""
        self.whole = whole
        try:
            tree = self.encode(value)
        except Exception as error:
            self.gap, self.opaque = _reason(error), ""
            return {"$": "opaque", "type": type(value).__qualname__}
        if self.opaque:
            if whole:
                self.gap = f"a value of type {self.opaque} cannot be recorded"
            self.opaque = ""
        return tree

    def add_item(self, item: Any, *, whole: bool = False) -> bool:
        """Of a generator, which may never end. Returns whether there was room for it."""
        if self._room >= 0:
            data = orjson.dumps(self.take(item, whole=whole))
            self._room -= len(data) + _PER_ITEM
            self._items = self._items or bytearray()
            self._items += b"," + data
            self.item_count += 1
        if self._room < 0:
            self._items, self.item_count = None, 0
        return self._room >= 0

    def payload(self, tree: Any, *, parts: bool = False) -> Captured:
        """With `parts`, the tree's own keys are ours (`value`, `error`) and the redactor does not see them."""
        if self._room < 0:
            return TOO_LARGE
        try:
            if self._items:
                tree["items"] = orjson.Fragment(b"[%s]" % self._items[1:])
            data = secrets.mask(orjson.dumps(tree))
            if redactor is None:
                return Captured(data, False, self.gap) if len(data) <= MAX_PAYLOAD else TOO_LARGE
            masked = orjson.loads(data)
            clean = _redact(lambda r: {k: r.tree(v) for k, v in masked.items()} if parts else r.tree(masked))
            return within_limit(orjson.dumps(clean), clean != masked, self.gap)
        except Exception as error:
            return Captured(None, gap=_reason(error))


def follow(revision: int) -> None:
    """Capture as a trace was captured, or live input would not match it."""
    Snapshot.revision, secrets.variables.masks_short = revision, revision >= 1
    call_site.follow(revision)


def capture(value: Any) -> Captured:
    snapshot = Snapshot()
    return snapshot.payload(snapshot.take(value))


def capture_request(payload: bytes) -> Captured:
    """From the `http` form."""
    try:
        if redactor is None and secrets.mask(payload) is payload:
            return within_limit(payload)
        request = Request.unpack(payload)
        url, body = masked = secrets.mask(request.url.encode()).decode(), secrets.mask(request.body)
        clean = _redact(lambda r: (r.text(url), r.body(body))) if redactor else masked
        return within_limit(replace(request, url=clean[0], body=clean[1]).pack(), clean != masked)
    except Exception as error:
        return Captured(None, gap=_reason(error))


def capture_reply(payload: bytes, *, saw_secret: bool) -> Captured:
    """A model can only repeat a secret that it `saw`, so other streams need not be put together to look for one."""
    try:
        if redactor is None and not saw_secret and secrets.mask(payload) is payload:
            return within_limit(payload)
        reply = Reply.unpack(payload)
        kind, body = reply.headers.get("content-type", ""), secrets.mask(reply.body)
        if (saw_secret or redactor) and "amazon.eventstream" in kind:
            raise UnrecordableError("a secret or redacted text cannot be taken out of a binary event stream")
        if saw_secret and is_stream(kind):
            body = rewrite_stream(body, _mask_json, lambda event: event)
        body, error = masked = body, _mask_json(reply.error)
        clean = _redact(lambda r: (r.body(body, stream=is_stream(kind)), r.tree(error))) if redactor else masked
        return within_limit(replace(reply, body=clean[0], error=clean[1]).pack(), clean != masked)
    except Exception as failure:
        return Captured(None, gap=_reason(failure))


def served_tree(payload: bytes) -> Any:
    return orjson.loads(secrets.unmask(payload))


def _mask_json(data: Any) -> Any:
    return data if (masked := secrets.mask(text := written(data))) is text else parsed(masked)


def _redact(work: Callable[[Redactor], Any]) -> Any:
    assert redactor is not None
    try:
        with Hidden():
            return work(redactor)
    except Exception as error:
        let_through(error)
        raise UnrecordableError(f"the redactor {redactor.name} raised {type(error).__name__}") from error


def within_limit(data: bytes, redacted: bool = False, gap: str = "") -> Captured:
    return Captured(data, redacted, gap) if len(data) <= MAX_PAYLOAD else TOO_LARGE


def _reason(error: Exception) -> str:
    let_through(error)
    return str(error) if isinstance(error, UnrecordableError) else f"a value could not be read: {type(error).__name__}"
