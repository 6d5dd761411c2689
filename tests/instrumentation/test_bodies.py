"""What is read from a model call's bytes is what parsing them would give."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pramana.outbound.bodies import model_in, usage_in

words = st.sampled_from(["model", "messages", "tools", "a", '"model":"quoted"', "é"])
values = st.recursive(words | st.none(), lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner))


@given(st.lists(st.tuples(words, values), max_size=4), st.sampled_from([None, "gpt-4o", "b/ü"]), st.data())
def test_the_model_is_the_top_level_one(members, model, data):
    members = [member for member in members if member[0] != "model"]
    if model:
        members.insert(data.draw(st.integers(0, len(members))), ("model", model))
    style = data.draw(st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 2, "ensure_ascii": False}]))
    body = json.dumps(dict(members), **style).encode()
    assert [model_in(body), model_in(body)] == [model or ""] * 2


@pytest.mark.parametrize("odd", ["\ud800", float("nan")])
def test_the_model_is_found_in_json_that_only_python_writes(odd):
    body = {"messages": [odd], "model": "gpt-4o", "tools": [{"model": {"type": "string"}}]}
    assert model_in(json.dumps(body).encode()) == "gpt-4o"


@pytest.mark.parametrize(
    ("body", "tokens"),
    [
        (b'{"choices":[],"usage":{"prompt_tokens":12,"completion_tokens":3,"total_tokens":15}}', (12, 3)),
        (b'{"usage": {"cache_read_input_tokens": 99, "input_tokens": 12, "output_tokens": 3}}', (12, 3)),
        (b'"usage":{"input_tokens":12,"output_tokens":1}' + b" " * 9000 + b'"usage":{"output_tokens":3}', (12, 3)),
        (b'{"text":"\\"usage\\":{\\"prompt_tokens\\":5}"}', (0, 0)),
        (b'{"usageMetadata": {"promptTokenCount": 12, "candidatesTokenCount": 3, "totalTokenCount": 15}}', (12, 3)),
        (b'{"usage":{"inputTokens":12,"outputTokens":3,"totalTokens":15}}', (12, 3)),
        (b'{"done":false}\n{"done":true,"prompt_eval_count":12,"eval_count":3}\n', (12, 3)),
    ],
)
def test_token_counts(body, tokens):
    assert usage_in(body) == tokens
