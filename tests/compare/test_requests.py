import json

import pytest

from pramana_proto.errors import UsageError
from pramana_proto.http import Request
from pramana_proto.neutral import Answer, Prompt, ToolCall, read_prompt
from pramana_replayer.compare.live.restating import restated
from pramana_replayer.compare.swap import new_name, swaps, with_model
from support.sdks import PATHS, by_the_sdk


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(("api", "path"), list(zip(["chat", "responses", "anthropic"], PATHS, strict=True)))
def test_the_sdks_read_a_restated_answer(api, path, streamed):
    answer = Answer("One moment", (ToolCall("refund", {"amount": 20}, "c1"), ToolCall("notify", {}, "c2")), model="m")
    reply = restated(answer, Prompt(api, streamed=streamed))
    exchange = {"path": path, "content_type": reply.headers["content-type"], "response": reply.body}
    assert by_the_sdk(exchange) == (("One moment", [("refund", {"amount": 20}), ("notify", {})]), 0)


@pytest.mark.parametrize(
    ("url", "body", "swapped"),
    [
        ("/v1/chat/completions", {"model": "old", "n": 2**70}, "/v1/chat/completions"),
        (
            "/openai/deployments/old/chat/completions?api-version=1",
            {"model": "old"},
            "/openai/deployments/us.anthropic.new:0/chat/completions?api-version=1",
        ),
        ("/model/us.anthropic.old-v1:0/invoke", {}, "/model/us.anthropic.new:0/invoke"),
        ("/v1/models/old:generateContent", {}, "/v1/models/us.anthropic.new:0:generateContent"),
    ],
)
def test_the_model_is_swapped_wherever_the_request_names_it(url, body, swapped):
    body |= {"metadata": {"model": "old"}}
    request = with_model(Request("POST", f"https://h{url}", {}, json.dumps(body).encode()), "old", "us.anthropic.new:0")
    assert (request.url, read_prompt(request).model) == (f"https://h{swapped}", "us.anthropic.new:0")
    assert json.loads(request.body) | {"model": "old"} == body | {"model": "old"}


def test_a_bare_name_swaps_only_models_that_generate():
    models = swaps([" new "], {"old"}, {"embedder"})
    assert (new_name(models, "old", generates=True), new_name(models, "embedder", generates=False)) == ("new", "")
    models = swaps(["a = b"], {"a", "c"}, ())
    assert (new_name(models, "a", generates=True), new_name(models, "c", generates=True)) == ("b", "")


@pytest.mark.parametrize(
    ("given", "said"),
    [(["new"], "several models"), (["x=new"], "uses the model x"), (["a="], "takes NEW"), (["a=1", "a=2"], "two new")],
)
def test_mistaken_swaps(given, said):
    with pytest.raises(UsageError, match=said):
        swaps(given, {"a", "b"}, ())
