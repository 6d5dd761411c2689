"""Google's generateContent, for the Gemini API and Vertex."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pramana_proto.neutral.form import Answer, Message, Prompt, ToolCall, ToolResult, Usage
from pramana_proto.neutral.wire import arguments, mapping, mappings, number, string

HISTORY = "contents"
_SNAKE = re.compile(r"_([a-z])")
_FINISH = {"": "", "STOP": "stop", "MAX_TOKENS": "length"}  # any other is a filter's or a malformed call's


def prompt(body: dict[str, Any]) -> Prompt:
    body = _in_camel_case(body)
    tools = list(map(_in_camel_case, mappings(body.get("tools"))))
    declared = [
        string(function.get("name")) for tool in tools for function in mappings(tool.get("functionDeclarations"))
    ]
    return Prompt(
        "gemini",
        system=message(mapping(body.get("systemInstruction"))).text,
        tools=(*declared, *(name for tool in tools for name in tool if name != "functionDeclarations")),
        outside=("a remote MCP server",) * any("mcpServers" in tool for tool in tools),
    )


def answer(body: dict[str, Any]) -> Answer:
    blocked = string(mapping(body.get("promptFeedback")).get("blockReason"))
    first, *others = [_candidate(one) for one in mappings(body.get("candidates"))] or [Answer(refusal=blocked)]
    usage = mapping(body.get("usageMetadata"))
    written = number(usage.get("candidatesTokenCount")) + number(usage.get("thoughtsTokenCount"))
    counted = Usage(number(usage.get("promptTokenCount")), written)
    return replace(first, usage=counted, model=string(body.get("modelVersion")), others=tuple(others))


def gather(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    candidates: dict[int, dict[str, Any]] = {}
    for event in events:
        whole |= event
        for given in mappings(event.get("candidates")):
            candidate = candidates.setdefault(number(given.get("index")), {"content": {"parts": []}})
            candidate["content"]["parts"] += mappings(mapping(given.get("content")).get("parts"))
            candidate["finishReason"] = given.get("finishReason") or candidate.get("finishReason")
    return whole | {"candidates": [candidates[index] for index in sorted(candidates)]}


def _candidate(candidate: dict[str, Any]) -> Answer:
    content, reason = mapping(candidate.get("content")), string(candidate.get("finishReason"))
    said = message(content)
    return Answer(
        text=said.text,
        tool_calls=said.tool_calls,
        refusal="" if reason in _FINISH else reason,
        reasoning="".join(string(part.get("text")) for part in mappings(content.get("parts")) if part.get("thought")),
        finish="tool_calls" if said.tool_calls and reason == "STOP" else _FINISH.get(reason, ""),
    )


def message(content: dict[str, Any]) -> Message:
    parts = list(map(_in_camel_case, mappings(content.get("parts"))))
    text = "".join(string(part.get("text")) for part in parts if not part.get("thought"))
    called, returned = (
        [mapping(part[kind]) for part in parts if kind in part] for kind in ("functionCall", "functionResponse")
    )
    # Calls need not have ids, and a result then goes by the function's name.
    calls = [ToolCall(string(call.get("name")), arguments(call.get("args")), _id(call)) for call in called]
    results = [ToolResult(_id(result), json.dumps(result.get("response"), ensure_ascii=False)) for result in returned]
    role = "assistant" if content.get("role") == "model" else "tool" if results and not text else "user"
    attachments = tuple("file" for part in parts if "inlineData" in part or "fileData" in part)
    return Message(role, text, tuple(calls), tuple(results), attachments)


def _in_camel_case(fields: dict[str, Any]) -> dict[str, Any]:
    """The API takes both spellings of a field, and LiteLLM sends the other."""
    return {_SNAKE.sub(lambda found: found[1].upper(), name): value for name, value in fields.items()}


def _id(call: dict[str, Any]) -> str:
    return string(call.get("id") or call.get("name"))
