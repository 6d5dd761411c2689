"""Payloads as people read them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pramana_cli.views import wording
from pramana_proto.errors import DamagedError
from pramana_proto.foreign_json import parsed
from pramana_proto.http import Reply, Request
from pramana_proto.neutral import Answer, Message, ToolCall, read_answer, read_latest
from pramana_proto.trace import Payload, Step
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.values import plain
from pramana_proto.words import Form, Kind


@dataclass(frozen=True, slots=True)
class Content:
    """A payload as JSON data and in brief, or else why it cannot be shown."""

    fields: Any = None
    line: str = ""
    absent: str = ""
    failed: bool = False
    is_result: bool = False
    body: bytes | None = None  # of an HTTP call: parsed only when it is shown, since it may repeat a whole conversation

    @property
    def data(self) -> Any:
        if self.body is None:
            return self.fields
        data = parsed(self.body)
        return self.fields | {"body": self.body.decode(errors="replace") if data is None else data}

    @property
    def block(self) -> str:
        """All of it, on as many lines as it needs."""
        only_value = self.is_result and list(self.data) == ["value"]
        return wording.indented(self.data["value"] if only_value else self.data)


def input_of(step: Step) -> Content:
    if step.start.kind == Kind.MESSAGE:
        return content(step.start, step.input, _message)
    return content(step.start, step.input, _request if step.start.form == Form.HTTP else arguments_of)


def output_of(step: Step) -> Content | None:
    if step.end is None:
        return None
    if step.start.form == Form.HTTP:
        return content(step.end, step.output, lambda payload: _reply(step, payload))
    output = content(step.end, step.output, lambda payload: result_of(payload.tree()))
    is_send = step.start.kind == Kind.MESSAGE and step.start.name == "send"
    return replace(output, line="") if is_send and output.data == {"value": None} else output


def was_refused(step: Step) -> bool:
    """An HTTP call with an error status, which for its client is a reply like any other."""
    with suppress(DamagedError, TypeError):
        return bool(step.start.form == Form.HTTP and step.output and Reply.unpack(step.output.bytes()).status >= 400)
    return False


def content(record: Record, payload: Payload | None, read: Callable[[Payload], Content]) -> Content:
    if payload is None:
        return why_absent(record)
    try:
        return read(payload)
    except DamagedError:
        return Content(absent="unreadable")


def why_absent(record: Record) -> Content:
    return Content(absent="erased" if record.digest else "not recorded")


def arguments_of(payload: Payload) -> Content:
    given = plain(payload.tree())
    return Content(given, wording.arguments(given))


def result_of(tree: Any) -> Content:
    """A step's or a run's result: `value` or `error`, with whatever else it has."""
    parts = plain(tree)
    if not isinstance(parts, dict):
        raise DamagedError("a payload is not a result")
    said = [f"yielded {wording.compact(parts['items'])}"] if "items" in parts else []
    if "error" in parts:
        said.append(str(parts["error"]))
    elif "value" in parts and not (said and parts["value"] is None):
        said.append(wording.literal(parts["value"]))
    if parts.get("changed"):
        said.append(f"changed {wording.arguments(parts['changed'])}")
    return Content(parts, "; ".join(said), failed="error" in parts, is_result=True)


def call_text(call: ToolCall) -> str:
    return f"{call.name}({wording.arguments(call.arguments)})"


def answer_text(answer: Answer) -> str:
    return " ".join(filter(None, [answer.text, answer.refusal, *map(call_text, answer.tool_calls), answer.error]))


def _message(payload: Payload) -> Content:
    given = arguments_of(payload).data
    return Content(given, wording.literal(given["payload"]) if isinstance(given, dict) and "payload" in given else "")


def _request(payload: Payload) -> Content:
    """In brief, a prompt is what it adds after the model's last turn."""
    request = Request.unpack(payload.bytes())
    line = " ".join(part for message in read_latest(request) for part in _said(message))
    return Content(
        {"method": request.method, "url": request.url}, line or f"{request.method} {request.url}", body=request.body
    )


def _said(message: Message) -> Iterator[str]:
    yield from (f"tool: {result.text}" for result in message.tool_results)
    if message.text:
        yield f"{message.role}: {message.text}"
    yield from (f"[{attachment}]" for attachment in message.attachments)


def _reply(step: Step, payload: Payload) -> Content:
    reply = Reply.unpack(payload.bytes())
    request = Request.unpack(step.input.bytes()) if step.input else Request("", "", {}, b"")
    answer = read_answer(request, reply) or Answer()
    calls = [{"name": call.name, "arguments": call.arguments} for call in answer.tool_calls]
    data = {"status": reply.status, "text": answer.text, "tool_calls": calls, "error": answer.error or None}
    line = answer_text(answer) or f"HTTP {reply.status}"
    return Content(data, line, failed=bool(answer.error), body=reply.body)
