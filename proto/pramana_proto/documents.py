"""JSON in evidence. It is read strictly, so that no two readers can see different things in the same bytes."""

import base64
import json
import math
from typing import Any, TypeVar

from pramana_proto.errors import DamagedError
from pramana_proto.limits import MIB

T = TypeVar("T")
MAX_DOCUMENT = 512 * MIB  # for a JSON file, which is read whole


def compact(document: Any) -> bytes:
    """Sorted keys, no spaces, UTF-8."""
    try:
        return _encode(document).encode()
    except (UnicodeError, RecursionError) as error:
        raise DamagedError("a document has text that is not Unicode, or is nested too deeply") from error


def load(data: bytes, what: str) -> dict[str, Any]:
    try:
        document = _decode(data.decode(json.detect_encoding(data), "surrogatepass"))
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{what} is not valid JSON: {error}") from error
    if not isinstance(document, dict):
        raise DamagedError(f"{what} is not a JSON object")
    return document


def field(document: Any, name: str, kind: type[T]) -> T:
    """A member of exactly this type. An integer must also fit 64 unsigned bits."""
    value = document.get(name) if isinstance(document, dict) else None
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 1 << 64):
        raise DamagedError(f"the field {name!r} is missing or malformed")
    return value


def from_hex(text: Any, what: str) -> bytes:
    try:
        if (data := bytes.fromhex(text)).hex() == text:
            return data
    except (ValueError, TypeError):
        pass
    raise DamagedError(f"{what} is not lowercase hex")


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str, what: str) -> bytes:
    try:
        if to_base64(data := base64.b64decode(text)) == text:
            return data
    except ValueError:
        pass
    raise DamagedError(f"{what} is not base64")


def _unique(members: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(members)
    if len(document) != len(members):
        raise ValueError("an object names a member twice")
    return document


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is not finite")
    return number


_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode
_decode = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_finite, parse_float=_finite).decode
