"""Bodies to JSON data. A recorded body may be cut off or of any shape, so nothing here raises."""

import base64
import json
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from pramana_proto.foreign_json import parsed

_FIELDS, _ITEMS = msgspec.json.Decoder(dict[str, msgspec.Raw]), msgspec.json.Decoder(list[msgspec.Raw])
_FENCED = re.compile(r"```(?:json)?\s*\n(.*)```", re.DOTALL | re.IGNORECASE)
_BOOLEAN = re.compile(r"(?:(true)|false)\.?", re.IGNORECASE)
_PRELUDE = struct.Struct(">II4x")
_EXCEPTION = re.compile(rb":exception-type\x07..(\w+)", re.DOTALL)


def apart(body: bytes, listed: str) -> tuple[dict[str, Any], list[bytes]]:
    """An object without one of its lists, and the items of that list, still as JSON."""
    try:
        fields = _FIELDS.decode(body)
        is_list = listed in fields and bytes(memoryview(fields[listed])[:1]) == b"["
        items = _ITEMS.decode(fields.pop(listed)) if is_list else []
        return {name: parsed(bytes(value)) for name, value in fields.items()}, list(map(bytes, items))
    except (ValueError, RecursionError, msgspec.DecodeError):  # also for NaN and lone surrogates, which Python writes
        whole = mapping(parsed(body))
        given = whole.pop(listed) if isinstance(whole.get(listed), list) else []
        return whole, [json.dumps(item).encode() for item in given]


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def number(value: Any) -> int:
    if isinstance(value, str) and value.isdecimal() and len(value) < 12:
        return int(value)
    return value if type(value) is int and 0 <= value < 1 << 40 else 0


def arguments(value: Any) -> Any:
    """A tool call's arguments, which most protocols send as JSON inside a string."""
    if isinstance(value, str):
        return parsed(value, value) if value.strip() else {}
    return {} if value is None else value


def structured(text: str) -> Any:
    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    return parsed(text) if text.startswith(("{", "[")) else None


def embedded(text: str) -> Any:
    """The data that an agent would take from a reply that is not all JSON, leaving out the model's reasoning."""
    text = text.rpartition("</think>")[2].strip()
    if boolean := _BOOLEAN.fullmatch(text):
        return bool(boolean[1])
    block = text.partition("```")[2].partition("```")[0]
    for part in (text, f"```{block}```", text[text.find("{") : text.rfind("}") + 1]):
        if (data := structured(part)) is not None:
            return data
    return None


def content(value: Any) -> tuple[str, tuple[str, ...]]:
    """The text of a message's content, and the types of its other parts."""
    if isinstance(value, str):
        return value, ()
    parts = mappings(value)
    texts = [part["text"] for part in parts if isinstance(part.get("text"), str)]
    kinds = [string(part.get("type")) for part in parts if "text" not in part]
    return "\n".join(texts), tuple(kind.removeprefix("input_").removesuffix("_url") for kind in kinds)


def events(body: bytes, content_type: str) -> Iterable[dict[str, Any]]:
    """Of any kind of stream. Gemini's is one JSON array unless it is asked for server-sent events."""
    if "eventstream" in content_type:
        return bedrock_events(body)
    if "ndjson" in content_type:
        return mappings([parsed(line) for line in body.splitlines()])
    return mappings(parsed(body)) or sent_events(body)


def sent_events(body: bytes) -> Iterator[dict[str, Any]]:
    """The JSON events of a server-sent stream."""
    lines: list[bytes] = []
    for line in [*body.splitlines(), b""]:
        if line.startswith(b"data:"):
            lines.append(line[5:])
        elif lines and not line:
            if event := mapping(parsed(b"\n".join(lines))):
                yield event
            lines = []


def bedrock_events(body: bytes) -> Iterator[dict[str, Any]]:
    """The JSON events of an AWS event stream: framed messages whose payload is the event, or holds it in base64."""
    at = 0
    while at + _PRELUDE.size <= len(body):
        size, headers = _PRELUDE.unpack_from(body, at)
        start = at + _PRELUDE.size
        if size < _PRELUDE.size + headers + 4 or at + size > len(body):
            return
        payload = mapping(parsed(body[start + headers : at + size - 4]))
        if failure := _EXCEPTION.search(body[start : start + headers]):
            yield {"type": "error", "error": {"type": failure[1].decode(), "message": payload.get("message")}}
        elif "bytes" not in payload:
            yield payload
        else:
            with suppress(ValueError):
                yield mapping(parsed(base64.b64decode(string(payload.get("bytes")))))
        at += size


class Pieces:
    """Text that arrives piece by piece, for many fields at once. Appending to each would be quadratic."""

    def __init__(self) -> None:
        self._fields: dict[tuple[int, str], tuple[dict[str, Any], list[str]]] = {}

    def add(self, target: dict[str, Any], key: str, piece: Any) -> None:
        if isinstance(piece, str):
            self._fields.setdefault((id(target), key), (target, [string(target.get(key))]))[1].append(piece)

    def join(self) -> None:
        for (_, key), (target, pieces) in self._fields.items():
            target[key] = "".join(pieces)
