"""What a record says of a model call's bodies, found without parsing them: the model, and the tokens used."""

import re
from contextlib import suppress
from functools import lru_cache

import orjson

from pramana.call_site import printable

_MODEL_IN_JSON = re.compile(rb'"model"\s*:\s*"([^"\\]{1,200})"')
_MODEL_IN_FORM = re.compile(rb'name="model"\r\n\r\n([^\r]{1,200})')
_TOKENS = re.compile(rb'"(?:(prompt|input)|completion|output)_tokens":\s*(\d{1,15})')


def model_in(body: bytes) -> str:
    """The top-level `model`. A long conversation is parsed only if the word is in it twice."""
    if (at := body.rfind(b'"model"')) < 0:
        return ""
    if body.startswith(b"--"):
        return _name(found[1]) if (found := _MODEL_IN_FORM.search(body)) else ""
    if body.rfind(b'"model"', 0, at) < 0 and (found := _MODEL_IN_JSON.match(body, at)):
        return _name(found[1])
    with suppress(ValueError, AttributeError):
        return printable(str(orjson.loads(body).get("model") or "")[:200])
    return ""


@lru_cache(maxsize=64)
def _name(model: bytes) -> str:
    return printable(model.decode(errors="replace"))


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
