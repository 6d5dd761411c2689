"""Bedrock's Converse."""

import json
from collections.abc import Iterable
from typing import Any

from pramana_proto.neutral.form import Answer, Message, Prompt, ToolCall, ToolResult, Usage
from pramana_proto.neutral.wire import Pieces, arguments, mapping, mappings, number, string

HISTORY = "messages"
_FINISH = {"": "", "end_turn": "stop", "stop_sequence": "stop", "tool_use": "tool_calls"}
_FINISH |= {"max_tokens": "length", "model_context_window_exceeded": "length"}  # any other is a filter's or a fault
_INPUT = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


def prompt(body: dict[str, Any]) -> Prompt:
    tools = mappings(mapping(body.get("toolConfig")).get("tools"))
    names = (string(mapping(tool.get("toolSpec") or tool.get("systemTool")).get("name")) for tool in tools)
    return Prompt("converse", system=_text(body.get("system"), "\n"), tools=tuple(filter(None, names)))


def answer(body: dict[str, Any]) -> Answer:
    fields, usage = mapping(mapping(body.get("output")).get("message")), mapping(body.get("usage"))
    said, reason = message(fields), string(body.get("stopReason"))
    return Answer(
        text=said.text,
        tool_calls=said.tool_calls,
        refusal="" if reason in _FINISH else reason,
        reasoning=_text([one.get("reasoningText") for one in _of_kind(fields, "reasoningContent")], "\n"),
        usage=Usage(sum(number(usage.get(key)) for key in _INPUT), number(usage.get("outputTokens"))),
        finish=_FINISH.get(reason, ""),
    )


def gather(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    pieces = Pieces()
    for event in events:
        whole |= {key: event[key] for key in ("stopReason", "usage", "error") if key in event}
        if "start" in event or "delta" in event:
            block, delta = blocks.setdefault(number(event.get("contentBlockIndex")), {}), mapping(event.get("delta"))
            if call := mapping(mapping(event.get("start")).get("toolUse")):
                block["toolUse"] = call
            if "toolUse" in block:
                pieces.add(block["toolUse"], "input", mapping(delta.get("toolUse")).get("input"))
            if thought := mapping(delta.get("reasoningContent")).get("text"):
                pieces.add(
                    block.setdefault("reasoningContent", {"reasoningText": {}})["reasoningText"], "text", thought
                )
            pieces.add(block, "text", delta.get("text"))
    pieces.join()
    return whole | {"output": {"message": {"content": [blocks[index] for index in sorted(blocks)]}}}


def message(item: dict[str, Any]) -> Message:
    text, role = _text(item.get("content")), string(item.get("role"))
    calls = tuple(
        ToolCall(string(use.get("name")), arguments(use.get("input")), string(use.get("toolUseId")), "type" in use)
        for use in _of_kind(item, "toolUse")
    )
    results = tuple(
        ToolResult(string(result.get("toolUseId")), _text(result.get("content")), result.get("status") == "error")
        for result in _of_kind(item, "toolResult")
    )
    attachments = tuple(kind for kind in ("image", "document", "video", "audio") for _ in _of_kind(item, kind))
    return Message("tool" if role == "user" and results and not text else role, text, calls, results, attachments)


def _of_kind(item: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    return [mapping(block[kind]) for block in mappings(item.get("content")) if kind in block]


def _text(blocks: Any, between: str = "") -> str:
    return between.join(filter(None, map(_block_text, mappings(blocks))))


def _block_text(block: dict[str, Any]) -> str:
    if "json" in block:
        return json.dumps(block["json"], ensure_ascii=False)
    cited = mappings(mapping(block.get("citationsContent")).get("content"))
    return "".join(string(part.get("text")) for part in (block, *cited))
