"""Each turn is shown once, in its own conversation."""

import json

from pramana_cli.views.causal_order import causal_order
from pramana_cli.views.conversation import conversations
from pramana_proto.http import Reply, Request
from support.data import data_lines
from support.viewing import Scene, calls, family_of, result, said

SYSTEM, YES, OK = said("system", "Be brief."), said("user", "yes"), said("assistant", "ok")


def joined(scene):
    family = family_of(scene)
    return conversations(family, causal_order(family))


def shown(scene):
    return [
        [(turn.call.name, turn.result) if turn.call else (turn.role, turn.text) for turn in one.turns]
        for one in joined(scene)
    ]


def exchange(scene, path, request, reply, status=200, content_type="application/json"):
    sent = Request("POST", f"https://api.example.com{path}", {}, json.dumps(request).encode())
    body = reply if isinstance(reply, str) else json.dumps(reply)
    return scene.step(
        "model", "chat", "http", sent.pack(), Reply(status, {"content-type": content_type}, body.encode()).pack()
    )


def test_every_public_conversation_comes_back_as_it_was():
    for line in data_lines("conversations/airline.jsonl"):
        messages = line["messages"]
        while messages[-1]["role"] == "user":  # never sent to the model
            messages.pop()
        expected = []
        for at, message in enumerate(messages):
            if message["role"] != "tool" and (message["content"] or "").strip():
                expected.append((message["role"], message["content"] if at == 0 else message["content"].strip()))
            for place, call in enumerate(message.get("tool_calls") or (), at + 1):
                expected.append((call["function"]["name"], messages[place]["content"]))
        assert shown(Scene().converse(messages)) == [expected]


def test_every_public_exchange_shows_a_reply_or_an_error():
    for line in data_lines("traffic/exchanges.jsonl"):
        scene = exchange(Scene(), line["path"], line["request"], line["response"], line["status"], line["content_type"])
        for one in joined(scene):
            assert one.turns[-1].role in (("assistant", "call", "error") if line["status"] == 200 else ("error",))


def test_a_turn_that_really_repeats_is_shown_again_also_in_a_sliding_window():
    scene = Scene().ask([SYSTEM, YES], OK).ask([SYSTEM, OK, YES], OK).ask([SYSTEM, OK, YES], OK)
    assert shown(scene) == [[("system", "Be brief."), *[("user", "yes"), ("assistant", "ok")] * 3]]


def test_a_retry_adds_only_its_outcome():
    scene, first, second = Scene(), [YES], [YES, OK, said("user", "and?")]
    for messages, reply in ((first, OK), (second, said("assistant", "done"))):
        exchange(scene, "/v1/chat/completions", {"messages": messages}, {"error": {"message": "busy"}}, 529)
        scene.ask(messages, reply)
    error = ("error", "HTTP 529: busy")
    assert shown(scene) == [
        [("user", "yes"), error, ("assistant", "ok"), ("user", "and?"), error, ("assistant", "done")]
    ]


def test_interleaved_conversations_stay_apart_although_their_replies_are_alike():
    scene = Scene()
    for name in "ab":
        scene.ask([SYSTEM, said("user", name)], OK)
    for name in "ab":
        scene.ask([SYSTEM, said("user", name), OK, YES], said("assistant", name))
    first, second = shown(scene)
    assert first[1:] == [("user", "a"), ("assistant", "ok"), ("user", "yes"), ("assistant", "a")]
    assert second[1:] == [("user", "b"), ("assistant", "ok"), ("user", "yes"), ("assistant", "b")]
    assert joined(scene)[1].turns[0].remark == "as in conversation 1"


def test_a_system_prompt_that_changes_is_shown_again_without_the_history():
    scene = Scene().ask([said("system", "9:00"), YES], OK).ask([said("system", "9:01"), YES, OK, YES], OK)
    assert [text for _, text in shown(scene)[0]] == ["9:00", "yes", "ok", "9:01", "yes", "ok"]


def test_results_go_to_their_calls_in_any_order_and_under_new_ids():
    asked = calls(("1", "price", {"of": "tea"}), ("2", "stock", {"of": "tea"}))
    renamed = calls(("x", "price", {"of": "tea"}), ("y", "stock", {"of": "tea"}))
    for sent, (first, second) in ((asked, "12"), (renamed, "xy")):
        scene = Scene().ask([YES], asked).ask([YES, sent, result(second, "none"), result(first, "3")], OK)
        assert shown(scene) == [[("user", "yes"), ("price", "3"), ("stock", "none"), ("assistant", "ok")]]


def test_a_result_that_never_went_back_comes_from_the_step_with_those_arguments():
    scene = Scene().ask([YES], calls(("1", "refund", {"amount": 1}), ("2", "refund", {"amount": 2})))
    scene.tool("refund", {"amount": 2}, 22)
    assert shown(scene) == [[("user", "yes"), ("refund", None), ("refund", "22")]]
    assert joined(scene)[0].turns[-1].tool_step == (scene.id, 2)


def test_a_provider_that_keeps_the_history_gets_only_results():
    call = {"type": "function_call", "call_id": "c1", "name": "price", "arguments": "{}"}
    text = {"type": "message", "content": [{"type": "output_text", "text": "3 euros"}]}
    scene = exchange(Scene(), "/v1/responses", {"input": "how much?"}, {"output": [call]})
    output = {"type": "function_call_output", "call_id": "c1", "output": "3"}
    exchange(scene, "/v1/responses", {"previous_response_id": "resp_1", "input": [output]}, {"output": [text]})
    assert shown(scene) == [[("user", "how much?"), ("price", "3"), ("assistant", "3 euros")]]


def test_embeddings_are_no_conversation_and_an_unknown_api_is_named():
    scene = exchange(Scene(), "/v1/embeddings", {"input": "tea"}, {"data": []})
    assert shown(scene) == []
    assert shown(exchange(scene, "/v9/think", {}, {})) == [
        [("absent", "this call is to an API that Pramana cannot read")]
    ]
