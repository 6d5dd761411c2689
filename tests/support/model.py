"""A scripted model server on loopback. It speaks enough of the OpenAI and Anthropic protocols for the real SDKs."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass
class Say:
    """A reply in whichever protocol was asked: text, and tool calls as (name, arguments)."""

    text: str | None = None
    calls: list = field(default_factory=list)


@dataclass
class Raw:
    """Exact bytes. A body that is an iterator is sent piece by piece."""

    body: object
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class ScriptedModel(ThreadingHTTPServer):
    """`script` takes the `Seen` request and gives a string, a `Say` or a `Raw`. By default it numbers its answers."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script = lambda seen: f"answer {next(_ids)}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def replies(self, *replies):
        remaining = iter(replies)
        self.script = lambda seen: next(remaining)

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in many tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def read_body(self):
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def do_POST(self):
        seen = Seen(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, self.read_body())
        self.server.requests.append(seen)
        reply = self.server.script(seen)
        reply = reply if isinstance(reply, Raw) else render(seen, Say(reply) if isinstance(reply, str) else reply)
        whole = isinstance(reply.body, bytes)
        self.send_response(reply.status)
        length = {"content-length": len(reply.body)} if whole else {"transfer-encoding": "chunked"}
        for name, value in {"content-type": reply.content_type, **length, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if whole:
            self.wfile.write(reply.body)
        else:
            for piece in itertools.chain(reply.body, [b""]):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    do_GET = do_DELETE = do_POST


def render(seen, say, number=None):
    path = seen.path.partition("?")[0]
    speak = _chat if path.endswith("/completions") else _responses if path.endswith("/responses") else _anthropic
    whole, events = speak(seen.json.get("model", "scripted"), say, number or next(_ids))
    if not seen.json.get("stream"):
        return Raw(json.dumps(whole).encode())
    pieces = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
    pieces += ["data: [DONE]\n\n"] * (speak is _chat)
    return Raw((piece.encode() for piece in pieces), content_type="text/event-stream")


def _pieces(text):
    return [text[at : at + 7] for at in range(0, len(text or ""), 7)]


def _chat(model, say, n):
    calls = [
        {"id": f"call_{n}_{i}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for i, (name, arguments) in enumerate(say.calls)
    ]
    finish = "tool_calls" if calls else "stop"
    head = {"id": f"chatcmpl-{n}", "created": 1_700_000_000 + n, "model": model}
    usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    message = {"role": "assistant", "content": say.text} | ({"tool_calls": calls} if calls else {})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(say.text))]
    for i, call in enumerate(calls):
        deltas.append({"tool_calls": [call | {"index": i, "function": call["function"] | {"arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": i, "function": {"arguments": p}}]} for p in _pieces(call["function"]["arguments"])
        ]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def _responses(model, say, n):
    part = {"type": "output_text", "text": say.text, "annotations": []}
    message = {"type": "message", "id": f"msg_{n}", "role": "assistant", "status": "completed", "content": [part]}
    output = [message] * bool(say.text) + [
        {"type": "function_call", "id": f"fc_{n}_{i}", "call_id": f"call_{n}_{i}", "status": "completed"}
        | {"name": name, "arguments": json.dumps(arguments)}
        for i, (name, arguments) in enumerate(say.calls)
    ]
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18} | details
    whole = {"id": f"resp_{n}", "object": "response", "created_at": 1_700_000_000 + n, "model": model}
    whole |= {"status": "completed", "output": output, "usage": usage}
    whole |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}]
    for i, item in enumerate(output):
        at = {"output_index": i, "item_id": item["id"]}
        empty = {"content": []} if item is message else {"arguments": ""}
        events.append({"type": "response.output_item.added", "output_index": i, "item": item | empty})
        if item is message:
            at |= {"content_index": 0, "logprobs": []}
            events.append({"type": "response.content_part.added", **at, "part": part | {"text": ""}})
            events += [{"type": "response.output_text.delta", **at, "delta": p} for p in _pieces(say.text)]
        else:
            kind = "response.function_call_arguments.delta"
            events += [{"type": kind, **at, "delta": p} for p in _pieces(item["arguments"])]
        events.append({"type": "response.output_item.done", "output_index": i, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": i} for i, event in enumerate(events)]


def _anthropic(model, say, n):
    blocks = [{"type": "text", "text": say.text}] * bool(say.text) + [
        {"type": "tool_use", "id": f"toolu_{n}_{i}", "name": name, "input": arguments}
        for i, (name, arguments) in enumerate(say.calls)
    ]
    stop = {"stop_reason": "tool_use" if say.calls else "end_turn", "stop_sequence": None}
    whole = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": model, "content": blocks}
    whole |= stop | {"usage": {"input_tokens": 11, "output_tokens": 7}}
    begun = {"content": [], "stop_reason": None, "usage": {"input_tokens": 11, "output_tokens": 1}}
    events = [{"type": "message_start", "message": whole | begun}]
    for i, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": p} for p in _pieces(block["text"])]
        else:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(json.dumps(block["input"]))]
        events.append({"type": "content_block_start", "index": i, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": i, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": i})
    events += [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": 7}}, {"type": "message_stop"}]
    return whole, events
