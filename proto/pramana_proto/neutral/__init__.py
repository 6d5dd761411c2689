"""The neutral form of a model call, read from its wire bytes. Comparison, views and export all use it.

A provider's reader is a module with `prompt`, `answer`, and `gather`, which folds a stream's events into the body
that the same reply would have had unstreamed. Reading never raises, whatever the bytes.
"""

import re
from dataclasses import replace
from itertools import takewhile
from types import ModuleType
from typing import Any
from urllib.parse import unquote

from pramana_proto.http import Reply, Request
from pramana_proto.neutral import anthropic, gemini, openai_chat, openai_embeddings, openai_responses, wire
from pramana_proto.neutral.form import Answer, Message, Prompt, ToolCall, ToolResult, Usage
from pramana_proto.values.plain import plain

__all__ = ["Answer", "Message", "Prompt", "ToolCall", "ToolResult", "Usage", "read_answer", "read_prompt"]

_READERS = [
    (re.compile(r"/completions$"), openai_chat),
    (re.compile(r"/responses(/resp_[^/]+|/compact)?$"), openai_responses),
    (re.compile(r"/v1/messages$|anthropic.*(/invoke(-with-response-stream)?|:(streamR|r)awPredict)$"), anthropic),
    (re.compile(r":(streamG|g)enerateContent$"), gemini),
    (re.compile(r"/embeddings$"), openai_embeddings),
]
# Azure, Bedrock and Vertex name the model in the path.
MODEL_IN_PATH = re.compile(r"/(?:deployments|models?)/([^/?]+?)(?=/|:[a-zA-Z]+(?:\?|$))")


def read_prompt(request: Request) -> Prompt | None:
    """None if no reader knows the endpoint."""
    if not (reader := _reader(request)):
        return None
    body = wire.mapping(wire.parsed(request.body))
    prompt: Prompt = reader.prompt(body)
    leading = [message.text for message in takewhile(lambda message: message.role == "system", prompt.messages)]
    in_path = MODEL_IN_PATH.search(request.url)
    return replace(
        prompt,
        model=wire.string(body.get("model")) or (unquote(in_path[1]) if in_path else ""),
        system="\n\n".join(filter(None, [prompt.system, *leading])),
        messages=prompt.messages[len(leading) :],
        streamed=body.get("stream") is True or bool(re.search(r"-stream$|:stream", request.url)),
    )


def read_answer(request: Request, reply: Reply) -> Answer | None:
    """As much as arrived, or None for a successful reply that no reader knows. Only the URL of the request is read."""
    reader, body = _reader(request), wire.mapping(wire.parsed(reply.body))
    if not 200 <= reply.status < 300:
        answer = Answer(error=f"HTTP {reply.status}")
        body = {"error": body.get("error") or body or reply.body[:200].decode(errors="replace")}
    elif reader:
        if not body:
            framed = "eventstream" in wire.string(wire.mapping(reply.headers).get("content-type"))
            events = wire.mappings(wire.parsed(reply.body))  # as Gemini streams unless it is asked for SSE
            body = reader.gather(events or (wire.bedrock_events if framed else wire.sent_events)(reply.body))
        answer = _completed(reader.answer(body))
    elif reply.error is None:
        return None
    else:
        answer = Answer()
    model = answer.model or wire.string(body.get("model"))
    return _with_error(replace(answer, status=reply.status, model=model), body, reply)


def _reader(request: Request) -> ModuleType | None:
    path = request.url.partition("?")[0].rstrip("/")
    return next((reader for pattern, reader in _READERS if pattern.search(path)), None)


def _completed(answer: Answer) -> Answer:
    return replace(
        answer,
        structured=wire.structured(answer.text),
        refusal=answer.refusal or ("refused" if answer.finish == "refusal" else ""),
        finish="refusal" if answer.refusal else answer.finish,
        others=tuple(map(_completed, answer.others)),
    )


def _with_error(answer: Answer, body: dict[str, Any], reply: Reply) -> Answer:
    if reply.error is not None:
        kind = wire.string(wire.mapping(reply.error).get("type")).rpartition(":")[2]
        return replace(answer, error=str(plain(reply.error)), error_type=kind)
    if not (error := body.get("error")):
        return answer
    fields = wire.mapping(error)
    kind = wire.string(fields.get("code")) or wire.string(fields.get("type"))
    told = [answer.error, wire.string(fields.get("message")) or wire.string(error) or kind]
    return replace(answer, error=": ".join(filter(None, told)) or "failed", error_type=kind)
