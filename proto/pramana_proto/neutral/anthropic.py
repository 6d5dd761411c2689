"""Anthropic's Messages, also as Bedrock and Vertex serve them."""

from collections.abc import Iterable
from typing import Any

from pramana_proto.neutral.form import Answer, Message, Prompt, ToolCall, ToolResult, Usage
from pramana_proto.neutral.wire import Pieces, arguments, content, mapping, mappings, number, string

HISTORY = "messages"
_FINISH = {"end_turn": "stop", "stop_sequence": "stop", "pause_turn": "stop", "tool_use": "tool_calls"}
_FINISH |= {"max_tokens": "length", "model_context_window_exceeded": "length"}
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def prompt(body: dict[str, Any]) -> Prompt:
    container = body.get("container")
    outside = ["a remote MCP server"] * bool(body.get("mcp_servers"))
    outside += ["an existing container"] * bool(string(container) or mapping(container).get("id"))
    return Prompt(
        "anthropic",
        system=content(body.get("system"))[0],
        tools=tuple(string(tool.get("name") or tool.get("type")) for tool in mappings(body.get("tools"))),
        outside=tuple(outside),
    )


def answer(body: dict[str, Any]) -> Answer:
    blocks, usage, finish = mappings(body.get("content")), mapping(body.get("usage")), string(body.get("stop_reason"))
    return Answer(
        text="".join(string(block.get("text")) for block in blocks),
        tool_calls=_calls(blocks),
        refusal=string(mapping(body.get("stop_details")).get("explanation")) if finish == "refusal" else "",
        reasoning="\n".join(filter(None, (string(block.get("thinking")) for block in blocks))),
        usage=Usage(sum(number(usage.get(key)) for key in _INPUT), number(usage.get("output_tokens"))),
        finish=_FINISH.get(finish, finish),
    )


def gather(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    pieces = Pieces()
    for event in events:
        index, delta = number(event.get("index")), mapping(event.get("delta"))
        match event.get("type"):
            case "message_start":
                whole = mapping(event.get("message"))
            case "content_block_start":
                blocks[index] = mapping(event.get("content_block"))
            case "content_block_delta" if index in blocks:
                for key in ("text", "thinking", "partial_json"):
                    pieces.add(blocks[index], key, delta.get(key))
            case "message_delta":
                counted = {key: count for key, count in mapping(event.get("usage")).items() if count is not None}
                whole |= delta | {"usage": mapping(whole.get("usage")) | counted}
            case "error":
                whole["error"] = event.get("error")
    pieces.join()
    for block in blocks.values():
        if block.get("partial_json"):
            block["input"] = block["partial_json"]
    return whole | {"content": mappings(whole.get("content")) + [blocks[index] for index in sorted(blocks)]}


def message(item: dict[str, Any]) -> Message:
    blocks = mappings(item.get("content"))
    text, kinds = content(item.get("content"))
    results = tuple(
        ToolResult(string(block.get("tool_use_id")), content(block.get("content"))[0], block.get("is_error") is True)
        for block in blocks
        if string(block.get("type")).endswith("tool_result")
    )
    role = string(item.get("role"))
    attachments = tuple(kind for kind in kinds if not kind.endswith(("tool_use", "tool_result", "thinking")))
    only_results = role == "user" and results and not text
    return Message("tool" if only_results else role, text, _calls(blocks), results, attachments)


def _calls(blocks: list[dict[str, Any]]) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(string(block.get("name")), arguments(block.get("input")), string(block.get("id")), kind != "tool_use")
        for block in blocks
        if (kind := string(block.get("type"))).endswith("tool_use")
    )
