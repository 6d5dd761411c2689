"""Ollama's own chat and generate."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pramana_proto.neutral import openai_chat
from pramana_proto.neutral.form import Answer, Message, Prompt, ToolResult, Usage
from pramana_proto.neutral.wire import Pieces, mapping, mappings, number, string

HISTORY = "messages"


def prompt(body: dict[str, Any]) -> Prompt:
    streamed = body.get("stream") is not False
    return replace(openai_chat.prompt(body), api="ollama", system=string(body.get("system")), streamed=streamed)


def answer(body: dict[str, Any]) -> Answer | None:
    """None unless it is Ollama's, since many applications have an `/api/chat` of their own."""
    if not body.keys() & {"done", "error"}:
        return None
    fields = mapping(body.get("message"))
    said, finish = message(fields), string(body.get("done_reason")) or "stop" * bool(body.get("done"))
    return Answer(
        text=said.text or string(body.get("response")),
        tool_calls=said.tool_calls,
        reasoning=string(fields.get("thinking") or body.get("thinking")),
        usage=Usage(number(body.get("prompt_eval_count")), number(body.get("eval_count"))),
        finish="tool_calls" if said.tool_calls and finish == "stop" else finish,
    )


def gather(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    said: dict[str, Any] = {"tool_calls": []}
    pieces = Pieces()
    for event in events:
        whole |= event
        part = mapping(event.get("message"))
        pieces.add(said, "content", part.get("content") or event.get("response"))
        pieces.add(said, "thinking", part.get("thinking") or event.get("thinking"))
        said["tool_calls"] += mappings(part.get("tool_calls"))
    pieces.join()
    return whole | {"message": said}


def message(item: dict[str, Any]) -> Message:
    """Calls need not have ids, and a result then goes by the function's name."""
    said, images = openai_chat.message(item), item.get("images")
    calls = tuple(replace(call, id=call.id or call.name) for call in said.tool_calls)
    results = tuple(ToolResult(one.call_id or string(item.get("tool_name")), one.text) for one in said.tool_results)
    return Message(said.role, said.text, calls, results, ("image",) * (len(images) if isinstance(images, list) else 0))
