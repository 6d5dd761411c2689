"""A step, read, gap or note, with its payloads made readable."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from pramana_cli.views import wording
from pramana_cli.views.causal_order import Happening
from pramana_cli.views.family import Family, Place, place_of
from pramana_proto.errors import DamagedError
from pramana_proto.http import Reply, Request
from pramana_proto.reads import Read, Site
from pramana_proto.trace import Payload, Step, site_of
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.values import plain
from pramana_proto.words import Form, Outcome

UNFINISHED = "unfinished"  # the outcome of a step that has no end


@dataclass(frozen=True, slots=True)
class Content:
    """A payload as JSON data and as one line, or else why it cannot be shown."""

    data: Any = None
    line: str = ""
    absent: str = ""


@dataclass(frozen=True, slots=True)
class Decision:
    trace: str
    kind: str  # a kind of decision, or gap or note
    name: str
    lane: str
    agent: str
    site: Site
    step: int = 0
    label: str = ""
    input: Content | None = None
    output: Content | None = None
    outcome: str = ""
    started: int = 0
    took: int | None = None
    parent: int = 0
    depth: int = 0
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    peer: str = ""
    link: Place | None = None  # the send that a receive got, or a nested run
    redacted: bool = False
    detail: str = ""  # a gap's reason or a note's text

    @property
    def title(self) -> str:
        if self.peer:
            return f"{self.name} {'to' if self.name == 'send' else 'from'} {self.peer}"
        return f"{self.name} {self.model}".strip()

    @property
    def failed(self) -> bool:
        return self.outcome not in ("", Outcome.RETURNED)


def describe(family: Family, happening: Happening) -> Decision:
    trace_id, what = happening.trace.id, happening.what
    if isinstance(what, Step):
        return describe_step(family, trace_id, what)
    if isinstance(what, Read):
        value = plain(what.value)
        output = Content(value, wording.compact(value))
        return Decision(trace_id, what.kind, what.name, what.lane, "", what.site, output=output)
    return Decision(
        trace_id, what.event, what.name, what.lane, what.agent, site_of(what), started=what.time_ns, detail=what.detail
    )


def describe_step(family: Family, trace_id: str, step: Step) -> Decision:
    start, end = step.start, step.end or Record()
    read_input, read_output = (_request, _reply) if start.form == Form.HTTP else (arguments_of, _result)
    return Decision(
        trace_id,
        start.kind,
        start.name,
        start.lane,
        start.agent,
        step.site,
        step=step.number,
        label=family.label((trace_id, step.number)),
        input=content(start, step.input, read_input),
        output=content(end, step.output, read_output) if step.end else None,
        outcome=end.outcome or UNFINISHED,
        started=start.time_ns,
        took=end.time_ns - start.time_ns if step.end else None,
        parent=start.parent,
        depth=_depth(family, trace_id, step),
        model=start.model or end.model,
        input_tokens=end.input_tokens,
        output_tokens=end.output_tokens,
        peer=end.peer or start.peer,
        link=place_of(end.link) if end.link else None,
        redacted=start.redacted or end.redacted,
    )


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
        said.append(wording.compact(parts["value"]))
    if parts.get("changed"):
        said.append(f"changed {wording.arguments(parts['changed'])}")
    return Content(parts, "; ".join(said))


def _result(payload: Payload) -> Content:
    return result_of(payload.tree())


def _request(payload: Payload) -> Content:
    request = Request.unpack(payload.bytes())
    data = {"method": request.method, "url": request.url, "body": _body(request.body)}
    return Content(data, f"{request.method} {request.url}")


def _reply(payload: Payload) -> Content:
    reply = Reply.unpack(payload.bytes())
    return Content({"status": reply.status, "body": _body(reply.body)}, f"HTTP {reply.status}")


def _body(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except ValueError:
        return body.decode(errors="replace")


def _depth(family: Family, trace_id: str, step: Step) -> int:
    depth = 0
    while 0 < step.start.parent < step.number and (outer := family.steps.get((trace_id, step.start.parent))):
        depth, step = depth + 1, outer
    return depth
