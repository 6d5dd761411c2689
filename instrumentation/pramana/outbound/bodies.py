"""What a record says of a model call's bodies, found without parsing them: the model, and the tokens used."""

import re
from contextlib import suppress
from functools import lru_cache

import orjson

from pramana.call_site import printable

_MODEL_FIRST = re.compile(rb'\{\s*"model"\s*:\s*"([^"\\]{1,200})"')
_MODEL_IN_FORM = re.compile(rb'name="model"\r\n\r\n([^\r]{1,200})')
_TOKENS = re.compile(rb'"(?:(prompt|input)|completion|output)_tokens":\s*(\d{1,15})')
_LONGEST_END = 1 << 16


def model_in(body: bytes) -> str:
    """The top-level `model`. SDKs put it first, or after the messages, in an end that is the same for each turn."""
    at = body.rfind(b'"model"')
    if at > max(16, len(body) - _LONGEST_END) and (model := _model_in_end(body[at:])):
        return model
    if found := _MODEL_FIRST.match(body) or (body.startswith(b"--") and _MODEL_IN_FORM.search(body)):
        return printable(found[1].decode(errors="replace"))
    return _parsed_model(body) if at >= 0 else ""


@lru_cache(maxsize=32)
def _model_in_end(end: bytes) -> str:
    """Only the top level's members are an object by themselves."""
    return _parsed_model(b"{" + end)


def _parsed_model(body: bytes) -> str:
    with suppress(ValueError, AttributeError):
        return printable(str(orjson.loads(body).get("model") or "")[:200])
    return ""


def usage_in(body: bytes) -> tuple[int, int]:
    """Tokens in and out. They stand at the end of a reply, or at both ends of a stream."""
    counts = [0, 0]
    if (last := body.rfind(b'"usage"')) >= 0:
        found = _TOKENS.findall(body, last, last + 1000)
        if 0 <= (first := body.find(b'"usage"', 0, 2000)) < last:
            found += _TOKENS.findall(body, first, first + 1000)
        for is_input, count in found:
            counts[not is_input] = max(counts[not is_input], int(count))
    return counts[0], counts[1]
