"""Exports one Verifiable Decision Record for each model call."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pramana_exporter.evidence.excerpt import Excerpt
from pramana_exporter.evidence.output import Sort, new_file, new_folder
from pramana_exporter.evidence.witnessed import Checked
from pramana_proto import vdr
from pramana_proto.errors import UsageError
from pramana_proto.foreign_json import parsed
from pramana_proto.http import Reply, Request
from pramana_proto.limits import MAX_NESTING
from pramana_proto.neutral import Message, Prompt, ToolCall, read_answer, read_prompt, wire
from pramana_proto.words import Event, Kind, Outcome

_NOT_PARAMS = {
    "model",
    "messages",
    "input",
    "prompt",
    "system",
    "instructions",
    "contents",
    "systemInstruction",
    "tools",
}
_LARGEST_EXACT = (1 << 53) - 1
_RECORD = Sort("decision record", rb'\{\s*"vdr_version"')


def write_decisions(folder: Path, excerpts: list[Excerpt]) -> tuple[int, list[str]]:
    """How many records were written, and the calls that have none because their payloads are gone."""
    written, lost = 0, []
    producer = {"name": "pramana-otel", "version": version("pramana-otel")}
    for part in excerpts:
        for start, end in _calls(part):
            if start.payload is None or (end and end.withheld):
                lost.append(f"step {start.record.step} of trace {part.source.id}")
                continue
            record = vdr.record(_portable(_subject(start, end)), producer)
            new_folder(folder)
            with new_file(folder / f"{part.source.id}-{start.record.step:06}.json", _RECORD) as file:
                file.write(json.dumps(record, indent=2, ensure_ascii=False).encode() + b"\n")
            written += 1
    if not written:
        cause = "the payloads of its model calls were erased or withheld" if lost else "it holds no model call"
        raise UsageError(f"the selection gives no decision record: {cause}")
    return written, lost


def _calls(part: Excerpt) -> Iterator[tuple[Checked, Checked | None]]:
    started: dict[int, Checked] = {}
    for item in part.read():
        record = item.record
        if record.event == Event.START and record.kind == Kind.MODEL and part.scope.has(record.step):
            started[record.step] = item
        elif record.event == Event.END and record.step in started:
            yield started.pop(record.step), item
    yield from ((start, None) for start in started.values())


def _subject(start: Checked, end: Checked | None) -> dict[str, Any]:
    record, request = start.record, Request.unpack(start.payload or b"")
    body, prompt = wire.mapping(parsed(request.body)), read_prompt(request) or Prompt("")
    # For an endpoint that no reader knows, the body itself is what the model was asked.
    messages = list(_messages(prompt)) or [{"role": "user", "content": request.body.decode(errors="replace")}]
    params = {name: value for name, value in body.items() if prompt.api and name not in _NOT_PARAMS}
    subject = {
        "agent_id": record.agent or record.module or "agent",
        "action_id": f"{record.trace_id}:{record.step}",
        "occurred_at_unix_ms": str(record.time_ns // 10**6),
        "model": {"provider": record.provider or "unknown", "name": prompt.model or record.model or "unknown"},
        "params": params,
        "input": {"messages": messages, **_given(tools=body.get("tools"))},
        "output": _output(request, end),
        "context": {
            "trace_id": record.trace_id,
            **_given(start_record=start.hash.hex(), end_record=end and end.hash.hex()),
            **_given(redacted=record.redacted or (end and end.record.redacted)),
        },
    }
    return {name: value for name, value in subject.items() if value}


def _messages(prompt: Prompt) -> Iterator[dict[str, Any]]:
    for message in (Message("system", prompt.system), *prompt.messages) if prompt.system else prompt.messages:
        for result in message.tool_results:
            yield {"role": "tool", "content": result.text, **_given(tool_call_id=result.call_id, failed=result.failed)}
        more = _given(tool_calls=_tool_calls(message.tool_calls), attachments=list(message.attachments))
        if message.text or more or not message.tool_results:
            yield {"role": message.role, "content": message.text, **more}


def _output(request: Request, end: Checked | None) -> dict[str, Any]:
    if end is None or end.payload is None:
        return {"content": "", "finish_reason": "unrecorded"}
    reply = Reply.unpack(end.payload)
    cut_short = end.record.outcome if end.record.outcome != Outcome.RETURNED else ""
    if (answer := read_answer(request, reply)) is None:
        return {"content": reply.body.decode(errors="replace"), **_given(finish_reason=cut_short)}
    choices = [
        {
            "content": choice.text,
            **_given(tool_calls=_tool_calls(choice.tool_calls), refusal=choice.refusal, error=choice.error),
            **_given(finish_reason="error" if choice.error else choice.finish or cut_short),
        }
        for choice in (answer, *answer.others)
    ]
    usage = asdict(answer.usage) if answer.usage.input_tokens or answer.usage.output_tokens else None
    return choices[0] | _given(usage=usage, other_choices=choices[1:])


def _tool_calls(calls: tuple[ToolCall, ...]) -> list[dict[str, Any]]:
    return [{"name": call.name, "arguments": call.arguments, **_given(id=call.id)} for call in calls]


def _given(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value}


def _portable(data: Any, depth: int = 0) -> Any:
    """RFC 8785 has no lone surrogates, and only the numbers that a double holds exactly. Other numbers become text."""
    if depth > MAX_NESTING and isinstance(data, dict | list):
        return "<nested too deeply>"
    if isinstance(data, dict):
        return {_portable(name): _portable(value, depth + 1) for name, value in data.items()}
    if isinstance(data, list):
        return [_portable(item, depth + 1) for item in data]
    if isinstance(data, str):
        return data.encode(errors="backslashreplace").decode()
    inexact = (
        abs(data) > _LARGEST_EXACT if isinstance(data, int) else isinstance(data, float) and not math.isfinite(data)
    )
    return str(data) if inexact else data
