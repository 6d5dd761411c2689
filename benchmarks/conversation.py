"""The conversation that is measured: the real OpenAI SDK on a mock transport, with 600 bytes more each turn."""

import json

import httpx2
import openai
from prose import passages

_USAGE = {"prompt_tokens": 1200, "completion_tokens": 70, "total_tokens": 1270}
_HEADERS = {
    "x-request-id": "req_5f0c1d7e9b2a4c68a3e1",
    "openai-processing-ms": "812",
    "openai-version": "2020-10-01",
    "x-ratelimit-remaining-requests": "9999",
    "x-ratelimit-remaining-tokens": "29998712",
    "date": "Sat, 02 Jan 2027 12:00:00 GMT",
    "server": "cloudflare",
}


class Conversation:
    """A 2 KB system prompt and six tools. All is made beforehand, so the mock costs next to nothing."""

    def __init__(self, turns, start=0, *, streamed=False):
        text = passages(300, start)
        self.streamed = streamed
        self.messages = [{"role": "system", "content": next(passages(2000))}]
        self.tools = [_tool(number, about) for number, about in zip(range(6), passages(120, 2000), strict=False)]
        self.questions = [next(text) for _ in range(turns)]
        self._replies = iter([(_events if streamed else _body)(turn, next(text)) for turn in range(turns)])

    def client(self):
        return openai.OpenAI(http_client=httpx2.Client(transport=httpx2.MockTransport(self._reply)))

    def async_client(self):
        return openai.AsyncOpenAI(http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(self._reply)))

    def ask(self, client, question):
        self.messages.append({"role": "user", "content": question})
        return client.chat.completions.create(
            model="gpt-4o", messages=self.messages, tools=self.tools, stream=self.streamed
        )

    def post(self, client, question):
        """The same request, without the SDK's check of every earlier message."""
        self.messages.append({"role": "user", "content": question})
        body = {"messages": self.messages, "model": "gpt-4o", "tools": self.tools}
        return client.post("/chat/completions", body=body, cast_to=openai.types.chat.ChatCompletion)

    def hear(self, reply):
        if self.streamed:
            text = "".join(choice.delta.content or "" for chunk in reply for choice in chunk.choices)
        else:
            text = reply.choices[0].message.content
        assert len(text) >= 300
        self.messages.append({"role": "assistant", "content": text})

    def _reply(self, request):
        kind, reply = "text/event-stream" if self.streamed else "application/json", next(self._replies)
        return httpx2.Response(200, headers=_HEADERS | {"content-type": kind}, content=reply)


def _tool(number, about):
    parameters = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
    return {"type": "function", "function": {"name": f"tool_{number}", "description": about, "parameters": parameters}}


def _completion(turn, kind, choice, **more):
    head = {"id": f"chatcmpl-{hash((turn,)) % 16**15:015x}", "object": kind, "created": 1798891200 + turn}
    return json.dumps(head | {"model": "gpt-4o", "choices": [{"index": 0, **choice}], **more}).encode()


def _body(turn, text):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return _completion(turn, "chat.completion", choice, usage=_USAGE)


def _events(turn, text):
    """A word to an event, and an event to a piece."""
    kind = "chat.completion.chunk"
    events = [_completion(turn, kind, {"delta": {"role": "assistant", "content": ""}})]
    events += [_completion(turn, kind, {"delta": {"content": f"{word} "}}) for word in text.split(" ")]
    events += [_completion(turn, kind, {"delta": {}, "finish_reason": "stop"}, usage=_USAGE), b"[DONE]"]
    return iter([b"data: %s\n\n" % event for event in events])
