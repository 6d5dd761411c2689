"""OpenAI's Responses."""

from collections.abc import Iterable
from typing import Any

from pramana_proto.neutral.form import Answer, Message, Prompt, ToolCall, ToolResult, Usage
from pramana_proto.neutral.wire import Pieces, arguments, content, mapping, mappings, number, string

HISTORY = "input"
# Built-in calls that the provider runs. Any other, known or not, is a request to the agent.
_HOSTED = {"web_search", "file_search", "code_interpreter", "image_generation", "tool_search"}
_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "results", "result", "outputs", "container_id", "environment"}
_FINISH = {"max_output_tokens": "length", "content_filter": "refusal"}
_ITEM_DELTAS = {"function_call_arguments": "arguments", "mcp_call_arguments": "arguments"}
_ITEM_DELTAS |= {"custom_tool_call_input": "input", "code_interpreter_call_code": "code"}
_PART_DELTAS = {"output_text": "text", "refusal": "refusal"}


def prompt(body: dict[str, Any]) -> Prompt:
    given, tools = body.get("input"), mappings(body.get("tools"))
    outside = ["a remote MCP server"] * any(tool.get("type") == "mcp" for tool in tools)
    outside += ["a stored conversation"] * bool(body.get("conversation"))
    outside += ["a background job"] * bool(body.get("background"))
    outside += ["an existing container"] * any(
        isinstance(tool.get("container"), str) or _container(tool) for tool in tools
    )
    return Prompt(
        "responses",
        system=content(body.get("instructions"))[0],
        messages=(Message("user", given),) if isinstance(given, str) else (),
        tools=tuple(string(tool.get("name") or tool.get("server_label") or tool.get("type")) for tool in tools),
        outside=tuple(outside),
    )


def answer(body: dict[str, Any]) -> Answer:
    items, usage = mappings(body.get("output")), mapping(body.get("usage"))
    parts = [part for item in items if item.get("type") == "message" for part in mappings(item.get("content"))]
    thoughts = [content(item.get("summary"))[0] for item in items if item.get("type") == "reasoning"]
    calls = tuple(call for item in items if (call := _call(item)))
    finish = string(mapping(body.get("incomplete_details")).get("reason"))
    if body.get("status", "completed") == "completed":
        finish = "tool_calls" if any(not call.hosted for call in calls) else "stop"
    return Answer(
        text="".join(string(part.get("text")) for part in parts),
        tool_calls=calls,
        refusal="".join(string(part.get("refusal")) for part in parts),
        reasoning="\n".join(filter(None, thoughts)),
        usage=Usage(number(usage.get("input_tokens")), number(usage.get("output_tokens"))),
        finish=_FINISH.get(finish, finish),
    )


def gather(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    whole: dict[str, Any] = {"status": "in_progress"}
    items: dict[int, dict[str, Any]] = {}
    pieces = Pieces()
    for event in events:
        topic, _, phase = string(event.get("type")).removeprefix("response.").rpartition(".")
        index = number(event.get("output_index"))
        item = items.get(index, {})
        if "response" in event:
            whole |= mapping(event["response"])
        elif phase == "error" or event.get("error"):
            whole["error"] = event.get("error") or event
        elif topic == "output_item":
            items[index] = mapping(event.get("item"))
        elif topic == "content_part" and phase == "added":
            item["content"] = [*mappings(item.get("content")), mapping(event.get("part"))]
        elif phase == "delta" and topic in _ITEM_DELTAS:
            pieces.add(item, _ITEM_DELTAS[topic], event.get("delta"))
        elif phase == "delta" and topic in _PART_DELTAS and (parts := mappings(item.get("content"))):
            pieces.add(parts[-1], _PART_DELTAS[topic], event.get("delta"))
    pieces.join()
    return whole | {"output": whole.get("output") or [items[index] for index in sorted(items)]}


def message(item: dict[str, Any]) -> Message | None:
    if role := string(item.get("role")):
        text, attachments = content(item.get("content"))
        return Message("system" if role == "developer" else role, text, attachments=attachments)
    if string(item.get("type")).endswith("_output"):
        text, attachments = content(item.get("output"))
        return Message("tool", tool_results=(ToolResult(string(item.get("call_id")), text),), attachments=attachments)
    call = _call(item)
    return Message("assistant", tool_calls=(call,)) if call else None


def _call(item: dict[str, Any]) -> ToolCall | None:
    kind, call_id = string(item.get("type")), string(item.get("call_id") or item.get("id"))
    if kind in ("function_call", "mcp_call", "mcp_approval_request"):
        return ToolCall(string(item.get("name")), arguments(item.get("arguments")), call_id, kind == "mcp_call")
    if kind == "custom_tool_call":
        return ToolCall(string(item.get("name")), {"input": item.get("input")}, call_id)
    if kind.endswith("_call"):
        name = kind.removesuffix("_call")
        given = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
        is_hosted = (name in _HOSTED and item.get("execution") != "client") or bool(_container(item))
        return ToolCall(name, given, call_id, is_hosted)
    return None


def _container(shell: dict[str, Any]) -> str:
    """The provider's container in which a shell tool or call runs, if it names one."""
    return string(mapping(shell.get("environment")).get("container_id"))
