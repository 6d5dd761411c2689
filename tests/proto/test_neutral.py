import base64
import json
import re
import struct
import zlib

import anthropic
import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pramana_proto.http import Reply, Request
from pramana_proto.neutral import Message, Prompts, ToolCall, ToolResult, Usage, read_answer, read_latest, read_prompt
from pramana_proto.values import to_tree
from support.data import data_lines
from support.model import Say, Seen, render
from support.sdks import PATHS, by_the_sdk

SAY = Say("Refunding now, señora.", [("refund", {"order": "A-1", "amount": 2**70 + 1}), ("notify", {})])


def request(path, body=None):
    return Request("POST", f"https://provider.example{path}", {}, json.dumps(body or {}).encode())


def scripted(path, say, stream):
    raw = render(Seen("POST", path, {}, json.dumps({"model": "m", "stream": stream}).encode()), say)
    return Reply(200, {"content-type": raw.content_type}, b"".join(raw.body) if stream else raw.body)


def decisions(answer):
    return answer.text, [(call.name, call.arguments) for call in answer.tool_calls if not call.hosted]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_every_protocol_gives_the_same_answer(path, stream):
    answer = read_answer(request(path), scripted(path, SAY, stream))
    assert decisions(answer) == (SAY.text, SAY.calls)
    assert (answer.usage, answer.finish, answer.model, answer.error) == (Usage(11, 7), "tool_calls", "m", "")


@pytest.mark.parametrize("path", PATHS)
def test_a_stream_cut_anywhere_gives_what_arrived(path):
    body = scripted(path, SAY, True).body
    answers = [read_answer(request(path), Reply(200, {}, body[:cut])) for cut in range(0, len(body) // 2, 23)]
    assert all(SAY.text.startswith(answer.text) and not answer.finish for answer in answers)
    assert len({answer.text for answer in answers}) >= 4


def test_every_protocol_gives_the_same_prompt():
    call = {"name": "refund", "arguments": '{"amount": 20}'}
    hello = {"role": "user", "content": "Hello"}
    chat = [
        {"role": "developer", "content": "Be fair."},
        hello,
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "function": call}]},
        {"role": "tool", "tool_call_id": "c1", "content": "done"},
    ]
    responses = [
        hello,
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c1", **call},
        {"type": "function_call_output", "call_id": "c1", "output": "done"},
    ]
    blocks = [
        {"role": "user", "content": [{"type": "text", "text": "Hello"}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "refund", "input": {"amount": 20}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "done"}]},
    ]
    bodies = [
        {"messages": chat, "tools": [{"type": "function", "function": {"name": "refund"}}]},
        {"input": responses, "instructions": "Be fair.", "tools": [{"type": "function", "name": "refund"}]},
        {"messages": blocks, "system": [{"type": "text", "text": "Be fair."}], "tools": [{"name": "refund"}]},
    ]
    for path, body in zip(PATHS, bodies, strict=True):
        prompt = read_prompt(request(path, body | {"model": "m"}))
        assert (prompt.model, prompt.system, prompt.tools) == ("m", "Be fair.", ("refund",))
        assert prompt.messages == (
            Message("user", "Hello"),
            Message("assistant", tool_calls=(ToolCall("refund", {"amount": 20}, "c1"),)),
            Message("tool", tool_results=(ToolResult("c1", "done"),)),
        )


@pytest.mark.parametrize("odd", ["plain", "half an emoji \ud83d", float("nan"), 10**30])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_turn_is_read_once_whatever_else_python_wrote_in_the_request(odd, indent):
    turns = [{"role": role, "content": role} for role in ("system", "user", "assistant", "user", "system")]

    def sent(count):
        body = {"input": [*turns[:count], 7], "metadata": odd, "tools": [{"type": "mcp"}]}
        return Request("POST", "https://provider.example/v1/responses", {}, json.dumps(body, indent=indent).encode())

    prompts = Prompts()
    first, second = prompts.read(sent(2)), prompts.read(sent(5))
    assert second == read_prompt(sent(5)) and second.outside == ("a remote MCP server",)
    assert (second.system, [one.text for one in second.messages]) == ("system", ["user", "assistant", "user", "system"])
    assert second.messages[0] is first.messages[0]
    assert read_latest(sent(2)) == [Message("user", "user")]
    assert read_latest(sent(5)) == [Message("user", "user"), Message("system", "system")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [(' {"ok": true}\n', {"ok": True}), ("```json\n[1]\n```", [1]), ("[1] is a source", None), ("42", None)],
)
def test_structured_output(text, expected):
    assert read_answer(request(PATHS[0]), scripted(PATHS[0], Say(text), True)).structured == expected


def frame(payload, **headers):
    named = [(f":{name.replace('_', '-')}".encode(), value.encode()) for name, value in headers.items()]
    head = b"".join(bytes([len(name)]) + name + b"\x07" + struct.pack(">H", len(v)) + v for name, v in named)
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(head) + len(body) + 16, len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def test_bedrock_event_stream_as_the_sdk_reads_it():
    events = [line[6:] for line in scripted(PATHS[2], SAY, True).body.splitlines() if line.startswith(b"data: ")]
    frames = [frame({"bytes": base64.b64encode(e).decode()}, event_type="chunk", message_type="event") for e in events]
    headers, sent = {"content-type": "application/vnd.amazon.eventstream"}, []

    def serve(call):
        sent.append(Request("POST", str(call.url), {}, call.content))
        return httpx2.Response(200, headers=headers, content=b"".join(frames))

    with httpx2.Client(transport=httpx2.MockTransport(serve)) as http:
        client = anthropic.AnthropicBedrock(
            aws_access_key="a", aws_secret_key="b", aws_region="eu-west-1", http_client=http
        )
        with client.messages.stream(model="eu.anthropic.claude-x-v1:0", max_tokens=9, messages=[]) as stream:
            final = stream.get_final_message()
    prompt, answer = read_prompt(sent[0]), read_answer(sent[0], Reply(200, headers, b"".join(frames)))
    assert (prompt.api, prompt.model, prompt.streamed) == ("anthropic", "eu.anthropic.claude-x-v1:0", True)
    assert decisions(answer) == (final.content[0].text, SAY.calls)

    throttled = frame({"message": "slow down"}, exception_type="throttlingException", message_type="exception")
    answer = read_answer(sent[0], Reply(200, headers, b"".join([*frames[:3], throttled, frames[3][:9]])))
    assert (answer.text, answer.error, answer.error_type) == (SAY.text[:7], "slow down", "throttlingException")


def test_gemini():
    call = {"functionCall": {"name": "refund", "args": {"amount": 20}}}
    contents = [
        {"role": "user", "parts": [{"text": "Hello"}]},
        {"role": "model", "parts": [call]},
        {"role": "user", "parts": [{"functionResponse": {"name": "refund", "response": {"ok": True}}}]},
    ]
    body = {"contents": contents, "systemInstruction": {"parts": [{"text": "Be fair."}]}}
    sent = request("/v1/models/gemini-x:streamGenerateContent?alt=sse", body)
    prompt = read_prompt(sent)
    assert (prompt.model, prompt.system, prompt.streamed) == ("gemini-x", "Be fair.", True)
    assert [message.role for message in prompt.messages] == ["user", "assistant", "tool"]
    snake = re.sub(rb"(?<=[a-z])[A-Z](?=[a-z]+\":)", lambda found: b"_" + found[0].lower(), sent.body)
    assert b"function_response" in snake and read_prompt(Request("POST", sent.url, {}, snake)) == prompt
    events = [
        {"candidates": [{"content": {"parts": [{"text": "Hmm", "thought": True}, {"text": "Re"}]}}]},
        {"candidates": [{"content": {"parts": [{"text": "fund"}, call]}, "finishReason": "STOP"}]},
        {"usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 5, "thoughtsTokenCount": 2}},
    ]
    for text in ("".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events), json.dumps(events)):
        answer = read_answer(sent, Reply(200, {}, text.encode()))
        assert (decisions(answer), answer.usage) == (("Refund", [("refund", {"amount": 20})]), Usage(11, 7))


def test_ollama():
    call = {"function": {"name": "refund", "arguments": {"amount": 20}}}
    messages = [
        {"role": "system", "content": "Be fair."},
        {"role": "user", "content": "Hello", "images": ["aGk="]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_name": "refund", "content": "done"},
    ]
    prompt = read_prompt(sent := request("/api/chat", {"model": "m", "messages": messages, "tools": [call]}))
    assert (prompt.system, prompt.tools, prompt.streamed) == ("Be fair.", ("refund",), True)
    assert prompt.messages == (
        Message("user", "Hello", attachments=("image",)),
        Message("assistant", "", (ToolCall("refund", {"amount": 20}, "refund"),)),
        Message("tool", tool_results=(ToolResult("refund", "done"),)),
    )
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": 11, "eval_count": 7}
    parts = [{"thinking": "Hmm"}, {"content": "Re"}, {"content": "fund", "tool_calls": [call]}]
    lines = [json.dumps(event) for event in (*({"message": part, "done": False} for part in parts), end)]
    whole = {"message": {"content": "Refund", "thinking": "Hmm", "tool_calls": [call]}} | end
    answer = read_answer(sent, Reply(200, {"content-type": "application/x-ndjson"}, "\n".join(lines).encode()))
    assert answer == read_answer(sent, Reply(200, {}, json.dumps(whole).encode()))
    assert decisions(answer) == ("Refund", [("refund", {"amount": 20})])
    assert (answer.usage, answer.finish, answer.reasoning) == (Usage(11, 7), "tool_calls", "Hmm")
    assert read_answer(request("/api/generate"), Reply(200, {}, b'{"response": "Hi", "done": true}')).text == "Hi"
    assert read_answer(sent, Reply(200, {}, b'{"answer": "of an application at the same path"}')) is None


def test_converse():
    use = {"toolUseId": "t1", "name": "refund"}
    said = {"role": "assistant", "content": [{"text": "Refund"}, {"toolUse": use | {"input": {"amount": 20}}}]}
    result = {"toolResult": {"toolUseId": "t1", "content": [{"json": {"ok": False}}], "status": "error"}}
    body = {"system": [{"text": "Be fair."}], "messages": [said, {"role": "user", "content": [result]}]}
    body["toolConfig"] = {"tools": [{"toolSpec": {"name": "refund"}}, {"cachePoint": {}}]}
    prompt = read_prompt(sent := request("/model/amazon.nova-x-v1%3A0/converse-stream", body))
    assert (prompt.model, prompt.system, prompt.tools) == ("amazon.nova-x-v1:0", "Be fair.", ("refund",))
    assert prompt.streamed and prompt.messages[1] == Message("tool", "", (), (ToolResult("t1", '{"ok": false}', True),))
    end = {"stopReason": "tool_use", "usage": {"inputTokens": 5, "cacheReadInputTokens": 6, "outputTokens": 7}}
    events = [
        *({"contentBlockIndex": 0, "delta": {"text": text}} for text in ("Re", "fund")),
        {"contentBlockIndex": 1, "start": {"toolUse": use}},
        *({"contentBlockIndex": 1, "delta": {"toolUse": {"input": text}}} for text in ('{"amount"', ": 20}")),
    ]
    frames = b"".join(frame(event, message_type="event") for event in (*events, end))
    answer = read_answer(sent, Reply(200, {"content-type": "application/vnd.amazon.eventstream"}, frames))
    assert answer == read_answer(sent, Reply(200, {}, json.dumps({"output": {"message": said}} | end).encode()))
    assert (decisions(answer), answer.usage) == (("Refund", [("refund", {"amount": 20})]), Usage(11, 7))
    assert read_answer(sent, Reply(200, {}, b'{"stopReason": "guardrail_intervened"}')).finish == "refusal"


@pytest.mark.parametrize(
    ("environment", "outside"),
    [
        ({"type": "container_reference", "container_id": "cntr_1"}, ("an existing container",)),
        ({"type": "container_auto"}, ()),
        ({"type": "local"}, ()),
    ],
)
def test_a_shell_in_an_existing_container_acts_outside_and_is_run_by_the_provider(environment, outside):
    sent = request(PATHS[1], {"tools": [{"type": "shell", "environment": environment}]})
    assert read_prompt(sent).outside == outside
    call = {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}, "environment": environment}
    answer = read_answer(sent, Reply(200, {}, json.dumps({"output": [call]}).encode()))
    assert answer.tool_calls == (ToolCall("shell", {"action": {"commands": ["ls"]}}, "c", hosted=bool(outside)),)


def test_failures():
    chat, other = request(PATHS[0]), request("/v1/images/generations")
    assert read_answer(chat, Reply(502, {}, b"Bad gateway")).error == "HTTP 502: Bad gateway"
    failed = read_answer(other, Reply(0, error=to_tree(TimeoutError("too slow"))))
    assert (failed.error, failed.error_type, failed.status) == ("TimeoutError: too slow", "TimeoutError", 0)
    overloaded = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}\n\n'
    for path in PATHS:
        assert read_answer(request(path), Reply(200, {}, overloaded)).error_type == "overloaded_error"
    assert read_prompt(other) is None
    assert read_answer(other, Reply(200, {}, b"{}")) is None


def test_real_traffic_is_read_as_the_sdks_read_it():
    exchanges = data_lines("traffic/exchanges.jsonl")
    assert len(exchanges) == 250
    for exchange in exchanges:
        sent, body = request(exchange["path"], exchange["request"]), exchange["response"].encode()
        prompt, answer = read_prompt(sent), read_answer(sent, Reply(exchange["status"], {}, body))
        assert prompt.model == exchange["request"]["model"]
        assert all(prompt.tools) and len(prompt.tools) == len(exchange["request"].get("tools", []))
        assert prompt.messages or not exchange["request"].get("input", True), exchange["source"]
        assert bool(prompt.outside) or "mcp" not in str(exchange["request"].get("tools"))
        if exchange["status"] != 200:
            assert answer.error == f"HTTP {exchange['status']}: {json.loads(body)['error']['message']}"
            continue
        assert (decisions(answer), answer.usage.output_tokens) == by_the_sdk(exchange), exchange["source"]
        if exchange["path"] == PATHS[1] and prompt.streamed:
            # Without the events that repeat everything, only the deltas tell.
            events = [event for event in body.split(b"\n\n") if b"response.completed" not in event]
            deltas = b"\n\n".join(event for event in events if b'.done"' not in event)
            assert decisions(read_answer(sent, Reply(200, {}, deltas))) == decisions(answer), exchange["source"]


WORDS = """choices delta message content tool_calls function arguments name index id type text usage error output item
part response messages role tools input content_block partial_json tool_use function_call message_start message_delta
content_block_start content_block_delta response.output_item.added response.output_text.delta
done toolUse toolResult start reasoningContent"""
words = st.sampled_from(WORDS.split())
shapes = st.recursive(
    st.none() | st.integers() | words, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner)
)


@settings(max_examples=60)
@given(st.lists(shapes, min_size=1, max_size=3))
def test_json_of_any_shape_is_read_without_raising(bodies):
    events = "".join(f"data: {json.dumps(body)}\n\n" for body in bodies)
    for path in (*PATHS, "/v1/models/m:generateContent", "/model/m/converse", "/api/chat"):
        assert isinstance(read_prompt(request(path, bodies[0])).system, str)
        for text in (json.dumps(bodies[0]), events):
            answer = read_answer(request(path), Reply(200, {}, text.encode()))
            assert (answer is None and path == "/api/chat") or isinstance(answer.text, str)
