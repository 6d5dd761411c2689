"""What a record says of a model call's bodies, found without parsing them: the model, and the tokens used."""

import re

from pramana.call_site import printable
from pramana_proto.foreign_json import parsed

_MODEL_FIRST = re.compile(rb'\{\s*"model"\s*:\s*"([^"\\]{1,200})"')
_MODEL_IN_FORM = re.compile(rb'name="model"\r\n\r\n([^\r]{1,200})')
_TOKENS = re.compile(rb'"(?:(prompt|input)|completion|output)_tokens":\s*(\d{1,15})')
_OTHER_TOKENS = re.compile(  # of Gemini, Converse and Ollama
    rb'"(?:(promptTokenCount|inputTokens|prompt_eval_count)|candidatesTokenCount|outputTokens|eval_count)":\s*(\d{1,15})'
)
_LONGEST_END, _MOST_ENDS = 1 << 16, 16
_ends: list[tuple[bytes, str]] = []  # of recent requests, with their models


def model_in(body: bytes) -> str:
    """The top-level `model`. SDKs put it first, or after the messages, in an end that is the same for each turn."""
    for end, model in _ends:
        if body.endswith(end):
            return model
    if found := _MODEL_FIRST.match(body) or (body.startswith(b"--") and _MODEL_IN_FORM.search(body)):
        return printable(found[1].decode(errors="replace"))
    if (at := body.rfind(b'"model"')) < 0:
        return ""
    if not (model := _parsed_model(b"{" + body[at:])):  # only the top level's last members are an object by themselves
        return _parsed_model(body)
    if len(body) - at < _LONGEST_END:
        _ends[:] = (body[at - 1 :], model), *_ends[:_MOST_ENDS]
    return model


def _parsed_model(body: bytes) -> str:
    data = parsed(body)
    return printable(str(data.get("model") or "")[:200]) if isinstance(data, dict) else ""


def usage_in(body: bytes) -> tuple[int, int]:
    """Tokens in and out. They stand at the end of a reply, or at both ends of a stream."""
    counts, found = [0, 0], None
    if (last := body.rfind(b'"usage"')) >= 0:
        found = _TOKENS.findall(body, last, last + 1000)
        if body[:1] != b"{" and 0 <= (first := body.find(b'"usage"', 0, 2000)) < last:
            found += _TOKENS.findall(body, first, first + 1000)
    for is_input, digits in found or _OTHER_TOKENS.findall(body[-1000:]):
        if (count := int(digits)) > counts[not is_input]:
            counts[not is_input] = count
    return counts[0], counts[1]
