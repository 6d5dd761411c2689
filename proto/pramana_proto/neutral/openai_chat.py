"""OpenAI's Chat Completions, which many other providers speak too, and the older Completions."""

from collections.abc import Iterable
from typing import Any

from pramana_proto.neutral.form import Answer, Message, Prompt, ToolCall, ToolResult, Usage
from pramana_proto.neutral.wire import Pieces, arguments, content, mapping, mappings, number, string

HISTORY = "messages"
_FINISH = {"function_call": "tool_calls", "content_filter": "refusal"}


def prompt(body: dict[str, Any]) -> Prompt:
    messages = [Message("user", body["prompt"])] if isinstance(body.get("prompt"), str) else []
    tools = [mapping(tool.get("function") or tool.get("custom")) for tool in mappings(body.get("tools"))]
    names = [string(tool.get("name")) for tool in tools + mappings(body.get("functions"))]
    return Prompt("chat", messages=tuple(messages), tools=tuple(names))


def answer(body: dict[str, Any]) -> Answer:
    first, *others = mappings(body.get("choices")) or [{}]
    usage = mapping(body.get("usage"))
    counted = Usage(number(usage.get("prompt_tokens")), number(usage.get("completion_tokens")))
    return _choice(first, usage=counted, others=tuple(map(_choice, others)))


def gather(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    choices: dict[int, dict[str, Any]] = {}
    calls: dict[tuple[int, int], dict[str, Any]] = {}
    pieces = Pieces()
    for event in events:
        whole |= {key: event[key] for key in ("model", "usage", "error") if event.get(key)}
        for given in mappings(event.get("choices")):
            index, delta = number(given.get("index")), mapping(given.get("delta"))
            choice = choices.setdefault(index, {"message": {"tool_calls": [], "function_call": {}}})
            choice["finish_reason"] = given.get("finish_reason") or choice.get("finish_reason")
            said = choice["message"]
            pieces.add(choice, "text", given.get("text"))
            for key in ("content", "refusal", "reasoning_content", "reasoning"):
                pieces.add(said, key, delta.get(key))
            for key, piece in mapping(delta.get("function_call")).items():
                pieces.add(said["function_call"], key, piece)
            for part in mappings(delta.get("tool_calls")):
                place = index, number(part.get("index"))
                # Some providers number every call 0, and only a new id starts the next.
                if place not in calls or (part.get("id") and calls[place]["id"] not in (None, "", part["id"])):
                    calls[place] = {"id": part.get("id"), "function": {}, "custom": {}}
                    said["tool_calls"].append(calls[place])
                for kind in ("function", "custom"):
                    for key, piece in mapping(part.get(kind)).items():
                        pieces.add(calls[place][kind], key, piece)
    pieces.join()
    return whole | {"choices": [choices[index] for index in sorted(choices)]}


def _choice(choice: dict[str, Any], **shared: Any) -> Answer:
    said, finish = mapping(choice.get("message")), string(choice.get("finish_reason"))
    spoken = string(mapping(said.get("audio")).get("transcript"))
    return Answer(
        text=content(said.get("content"))[0] or string(choice.get("text")) or spoken,
        tool_calls=_calls(said),
        refusal=string(said.get("refusal")),
        reasoning=string(said.get("reasoning_content") or said.get("reasoning")),
        finish=_FINISH.get(finish, finish),
        **shared,
    )


def message(item: dict[str, Any]) -> Message:
    role = string(item.get("role"))
    text, attachments = content(item.get("content"))
    if role in ("tool", "function"):
        result = ToolResult(string(item.get("tool_call_id")), text)
        return Message("tool", tool_results=(result,), attachments=attachments)
    return Message("system" if role == "developer" else role, text, _calls(item), attachments=attachments)


def _calls(item: dict[str, Any]) -> tuple[ToolCall, ...]:
    calls = mappings(item.get("tool_calls"))
    if item.get("function_call"):
        calls.append({"function": item["function_call"]})
    return tuple(map(_call, calls))


def _call(call: dict[str, Any]) -> ToolCall:
    if custom := mapping(call.get("custom")):
        return ToolCall(string(custom.get("name")), {"input": custom.get("input")}, string(call.get("id")))
    function = mapping(call.get("function"))
    return ToolCall(string(function.get("name")), arguments(function.get("arguments")), string(call.get("id")))
