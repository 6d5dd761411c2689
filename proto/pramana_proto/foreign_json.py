"""Others' JSON. orjson is for our own: it rounds integers past 64 bits, and refuses NaN and lone surrogates."""

import json
from typing import Any

_DECODER = json.JSONDecoder(parse_constant=str)  # so that NaN equals itself
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def parsed(text: str | bytes, otherwise: Any = None) -> Any:
    try:
        return _DECODER.decode(
            text if isinstance(text, str) else text.decode(errors="surrogatepass").removeprefix("\ufeff")
        )
    except (ValueError, RecursionError):
        return otherwise


def written(data: Any) -> bytes:
    return _ENCODER.encode(data).encode(errors="backslashreplace")
