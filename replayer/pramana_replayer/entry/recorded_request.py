"""The request that a trace answered, as a server would hand it over."""

import gzip
import sys
import zlib
from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import orjson

from pramana.capture import served_tree
from pramana.context import here
from pramana.inbound.request import LATE_BODY
from pramana_proto.trace import Trace
from pramana_proto.values import from_tree


@dataclass(frozen=True, slots=True)
class RecordedRequest:
    head: dict[str, Any]
    headers: dict[str, str]
    pieces: list[bytes]  # of the body, as far as the application read it
    whole: bool
    asking: bool  # it asked for more, which never came
    cut_after: int | None  # how many pieces of the response the client took before it went away

    @classmethod
    def of(cls, trace: Trace) -> "RecordedRequest":
        assert trace.input is not None
        head = from_tree(served_tree(trace.input.bytes()))
        for read in trace.reads:
            if read.name == LATE_BODY and read.value:
                head |= from_tree(served_tree(orjson.dumps(read.value)))
        headers = {name: _encoded(name, value) for name, value in head["headers"].items()}
        body, whole = _compressed(head.get("body", b""), headers.get("content-encoding", "")), head.get("whole", False)
        if whole and "content-length" in headers:
            headers["content-length"] = str(len(body))  # placeholders and redaction change it
        pieces, at = [], 0
        for size in head.get("pieces", [])[:-1]:
            pieces.append(body[at : (at := at + size)])
        response = (trace.result or {}).get("value") or {}
        pieces = [piece for piece in (*pieces, body[at:]) if piece]
        return cls(head, headers, pieces, whole, head.get("asking", False), response.get("cut_after"))

    def past_the_end(self) -> None:
        """The application asks for more than `pieces`."""
        if not (self.whole or self.asking) and (place := here()):
            place.run.mode.gap("the application reads more of the request's body than it did in the recording")


def _encoded(name: str, value: str) -> str:
    scheme, _, rest = value.partition(" ")
    if name.endswith("authorization") and scheme.lower() == "basic" and ":" in rest:
        return f"{scheme} {b64encode(rest.strip().encode()).decode()}"
    return value


def _compressed(body: bytes, encoding: str) -> bytes:
    match encoding.strip().lower() if body else "":
        case "gzip" | "x-gzip":
            return gzip.compress(body, mtime=0)
        case "deflate":
            return zlib.compress(body)
        case "br":
            return bytes(sys.modules["brotli"].compress(body))
        case "zstd":
            import zstandard

            return zstandard.compress(body)
    return body
