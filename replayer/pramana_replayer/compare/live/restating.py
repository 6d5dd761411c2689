"""Puts a recorded answer in the protocol that the live code speaks, so that a run can go on from it after noise."""

import json
from typing import Any

from pramana_proto.http import Reply
from pramana_proto.neutral import Answer, Prompt, ToolCall

Events = list[dict[str, Any]]


def restated(answer: Answer, prompt: Prompt) -> Reply | None:
    """None where the answer is more than text and tool calls, or the protocol is not one of the three."""
    plain = all(isinstance(call.arguments, dict) and not call.hosted for call in answer.tool_calls)
    write = {"chat": _chat, "responses": _responses, "anthropic": _anthropic}.get(prompt.api)
    if not (write and plain) or answer.error or answer.refusal or answer.others:
        return None
    whole, events = write(answer)
    if not prompt.streamed:
        return Reply(200, {"content-type": "application/json"}, json.dumps(whole).encode())
    pieces = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
    pieces += ["data: [DONE]\n\n"] * (write is _chat)
    return Reply(200, {"content-type": "text/event-stream"}, "".join(pieces).encode())


def _function(call: ToolCall) -> dict[str, str]:
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


def _chat(answer: Answer) -> tuple[dict[str, Any], Events]:
    calls = [
        {"index": index, "id": call.id, "type": "function", "function": _function(call)}
        for index, call in enumerate(answer.tool_calls)
    ]
    message = {"role": "assistant", "content": answer.text or None} | ({"tool_calls": calls} if calls else {})
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    head = {"id": "chatcmpl-recorded", "created": 0, "model": answer.model, "usage": usage}
    chunk = head | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    return head | {"object": "chat.completion", "choices": [choice | {"message": message}]}, [chunk]


def _responses(answer: Answer) -> tuple[dict[str, Any], Events]:
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    message = {"type": "message", "id": "msg_recorded", "role": "assistant", "content": [part]}
    items: Events = [message] * bool(answer.text)
    items += [{"type": "function_call", "call_id": call.id, **_function(call)} for call in answer.tool_calls]
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {"id": "resp_recorded", "object": "response", "created_at": 0, "model": answer.model, "status": "completed"}
    whole |= {"output": [item | {"status": "completed"} for item in items], "tools": [], "tool_choice": "auto"}
    whole |= {"usage": {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0} | details}
    events: Events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item.get("id") or item["call_id"]}
        empty: dict[str, Any] = {"content": []} if item is message else {"arguments": ""}
        events.append({"type": "response.output_item.added", **at, "item": item | empty})
        if item is message:
            at |= {"content_index": 0, "logprobs": []}
            events.append({"type": "response.content_part.added", **at, "part": part | {"text": ""}})
            events.append({"type": "response.output_text.delta", **at, "delta": answer.text})
        else:
            events.append({"type": "response.function_call_arguments.delta", **at, "delta": item["arguments"]})
        events.append({"type": "response.output_item.done", **at, "item": item | {"status": "completed"}})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _anthropic(answer: Answer) -> tuple[dict[str, Any], Events]:
    blocks: Events = [{"type": "text", "text": answer.text}] * bool(answer.text)
    blocks += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in answer.tool_calls]
    stop = {"stop_reason": "tool_use" if answer.tool_calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 0, "output_tokens": 0}
    head = {"id": "msg_recorded", "type": "message", "role": "assistant", "model": answer.model, "usage": usage}
    events: Events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return head | stop | {"content": blocks}, events
