"""The `http` payload form: one line of JSON, then the body's own bytes (decompressed)."""

import re
from collections.abc import Callable
from typing import Any, Self, TypeVar
from urllib.parse import unquote

import orjson
from msgspec import Struct, field

from pramana_proto.errors import DamagedError

T = TypeVar("T")
# Azure, Bedrock and Vertex name the model in the path.
MODEL_IN_PATH = re.compile(r"/(?:deployments|models?)/([^/?]+?)(?=/|:[a-zA-Z]+(?:\?|$))")


class Request(Struct, frozen=True):
    method: str
    url: str  # without credentials
    headers: dict[str, str]  # only those on the allowlist
    body: bytes

    def pack(self) -> bytes:
        head = {"method": self.method, "url": self.url, "headers": self.headers}
        return orjson.dumps(head, option=orjson.OPT_APPEND_NEWLINE) + self.body

    @classmethod
    def unpack(cls, payload: bytes) -> Self:
        return _unpack(cls, payload)


class Reply(Struct, frozen=True):
    status: int  # 0 if the call failed before any reply
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    pieces: list[int] = field(default_factory=list)  # the sizes in which a streamed body arrived
    error: Any = None  # the exception that ended the call, as a value tree

    def pack(self) -> bytes:
        return pack_reply(self.status, self.headers, self.body, self.pieces, self.error)

    @classmethod
    def unpack(cls, payload: bytes) -> Self:
        return _unpack(cls, payload)


def pack_reply(status: int, headers: dict[str, str], body: bytes, pieces: list[int], error: Any) -> bytes:
    head = {"status": status, "headers": headers, "pieces": pieces, "error": error}
    return orjson.dumps(head, option=orjson.OPT_APPEND_NEWLINE) + body


def model_in_path(url: str) -> str:
    found = MODEL_IN_PATH.search(url)
    return unquote(found[1]) if found else ""


def _unpack(form: Callable[..., T], payload: bytes) -> T:
    head, _, body = payload.partition(b"\n")
    try:
        return form(body=body, **orjson.loads(head))
    except (ValueError, TypeError) as error:
        raise DamagedError(f"a payload is not an HTTP {form.__name__.lower()}") from error
