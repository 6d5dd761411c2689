"""The neutral form of a model call, read from its wire bytes. Comparison, views and export all use it.

A provider's reader is a module with `prompt`, `answer`, and `gather`, which folds a stream's events into the body
that the same reply would have had unstreamed. `HISTORY` names the request's list of earlier turns, and `message` reads
one of them. Reading never raises, whatever the bytes.
"""

import re
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from itertools import dropwhile, takewhile
from types import ModuleType
from typing import Any

from pramana_proto.foreign_json import parsed
from pramana_proto.http import Reply, Request, model_in_path
from pramana_proto.neutral import (
    anthropic,
    converse,
    gemini,
    ollama,
    openai_chat,
    openai_embeddings,
    openai_responses,
    wire,
)
from pramana_proto.neutral.form import Answer, Message, Prompt, ToolCall, ToolResult, Usage
from pramana_proto.values.plain import plain

__all__ = [
    "Answer",
    "Message",
    "Prompt",
    "Prompts",
    "ToolCall",
    "ToolResult",
    "Usage",
    "read_answer",
    "read_latest",
    "read_prompt",
]

_READERS = [
    (re.compile(r"/completions$"), openai_chat),
    (re.compile(r"/responses(/resp_[^/]+|/compact)?$"), openai_responses),
    (re.compile(r"/v1/messages$|anthropic.*(/invoke(-with-response-stream)?|:(streamR|r)awPredict)$"), anthropic),
    (re.compile(r":(streamG|g)enerateContent$"), gemini),
    (re.compile(r"/model/.+/converse(-stream)?$"), converse),
    (re.compile(r"/api/(chat|generate)$"), ollama),
    (re.compile(r"/embeddings$"), openai_embeddings),
]
_STREAMED = re.compile(r"-stream$|:stream")


class Prompts:
    """Reads the requests of a run. Each repeats the turns before it, and a turn is read only the first time."""

    def __init__(self) -> None:
        self._known: dict[ModuleType, dict[bytes, Message | None]] = defaultdict(dict)

    def read(self, request: Request) -> Prompt | None:
        """None if no reader knows the endpoint."""
        if not (reader := _reader(request.url)):
            return None
        body, history = wire.apart(request.body, reader.HISTORY)
        known = self._known[reader]
        turns = [known.get(item) or known.setdefault(item, _message(reader, item)) for item in history]
        prompt: Prompt = reader.prompt(body)
        messages = (*filter(None, turns), *prompt.messages)
        leading = [message.text for message in takewhile(_is_system, messages)]
        return Prompt(
            prompt.api,
            tools=prompt.tools,
            outside=prompt.outside,
            model=wire.string(body.get("model")) or model_in_path(request.url),
            system="\n\n".join(filter(None, [prompt.system, *leading])),
            messages=messages[len(leading) :],
            streamed=prompt.streamed or body.get("stream") is True or bool(_STREAMED.search(request.url)),
        )


def read_prompt(request: Request) -> Prompt | None:
    return Prompts().read(request)


def read_latest(request: Request) -> list[Message]:
    """Only the messages of a prompt that follow the model's last turn."""
    if not (reader := _reader(request.url)):
        return []
    body, history = wire.apart(request.body, reader.HISTORY)
    latest: list[Message] = [*reversed(reader.prompt(body).messages)]
    for message in filter(None, (_message(reader, item) for item in reversed(history))):
        if message.role == "assistant":
            return latest[::-1]
        latest.append(message)
    return list(dropwhile(_is_system, reversed(latest)))


def read_answer(request: Request, reply: Reply) -> Answer | None:
    """As much as arrived, or None for a successful reply that no reader knows. Only the URL of the request is read."""
    reader, body = _reader(request.url), wire.mapping(parsed(reply.body))
    if not 200 <= reply.status < 300:
        answer = Answer(error=f"HTTP {reply.status}")
        body = {"error": body.get("error") or body or reply.body[:200].decode(errors="replace")}
    else:
        if reader and not body:
            body = reader.gather(wire.events(reply.body, wire.string(wire.mapping(reply.headers).get("content-type"))))
        if not (known := reader and reader.answer(body)) and reply.error is None:
            return None
        answer = known or Answer()
    model = answer.model or wire.string(body.get("model"))
    return _with_error(_completed(answer, status=reply.status, model=model), body, reply)


@lru_cache(maxsize=64)
def _reader(url: str) -> ModuleType | None:
    path = url.partition("?")[0].rstrip("/")
    return next((reader for pattern, reader in _READERS if pattern.search(path)), None)


def _message(reader: ModuleType, item: bytes) -> Message | None:
    fields = parsed(item)
    return reader.message(fields) if isinstance(fields, dict) else None


def _is_system(message: Message) -> bool:
    return message.role == "system"


def _completed(answer: Answer, **known: Any) -> Answer:
    return replace(
        answer,
        **known,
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
