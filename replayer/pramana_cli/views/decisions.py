"""A step, read, gap or note, with its payloads made readable."""

from dataclasses import dataclass

from pramana_cli.views.causal_order import Happening
from pramana_cli.views.contents import Content, input_of, output_of
from pramana_cli.views.family import Family, Place, place_of
from pramana_cli.views.reads import name_of, value_of
from pramana_proto.reads import Read, Site
from pramana_proto.trace import Step, site_of
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.words import Outcome

UNFINISHED = "unfinished"  # the outcome of a step that has no end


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
        return _title(self.name, self.model, self.peer)

    @property
    def failed(self) -> bool:
        return self.outcome not in ("", Outcome.RETURNED) or bool(self.output and self.output.failed)


def describe(family: Family, happening: Happening) -> Decision:
    trace_id, what = happening.trace.id, happening.what
    if isinstance(what, Step):
        return describe_step(family, trace_id, what)
    if isinstance(what, Read):
        return Decision(trace_id, what.kind, name_of(what), what.lane, "", what.site, output=value_of(what))
    return Decision(
        trace_id, what.event, what.name, what.lane, what.agent, site_of(what), started=what.time_ns, detail=what.detail
    )


def describe_step(family: Family, trace_id: str, step: Step) -> Decision:
    start, end = step.start, step.end or Record()
    return Decision(
        trace_id,
        start.kind,
        start.name,
        start.lane,
        start.agent,
        step.site,
        step=step.number,
        label=family.label((trace_id, step.number)),
        input=input_of(step),
        output=output_of(step),
        outcome=outcome_of(step),
        started=start.time_ns,
        took=end.time_ns - start.time_ns if step.end else None,
        parent=start.parent,
        depth=_depth(family, trace_id, step),
        model=start.model,
        input_tokens=end.input_tokens,
        output_tokens=end.output_tokens,
        peer=peer_of(step),
        link=place_of(end.link) if end.link else None,
        redacted=start.redacted or end.redacted,
    )


def title_of(step: Step) -> str:
    return _title(step.start.name, step.start.model, peer_of(step))


def peer_of(step: Step) -> str:
    return (step.end.peer if step.end else "") or step.start.peer


def outcome_of(step: Step) -> str:
    return step.end.outcome if step.end else UNFINISHED


def _title(name: str, model: str, peer: str) -> str:
    return f"{name} {'to' if name == 'send' else 'from'} {peer}" if peer else f"{name} {model}".strip()


def _depth(family: Family, trace_id: str, step: Step) -> int:
    depth = 0
    while 0 < step.start.parent < step.number and (outer := family.steps.get((trace_id, step.start.parent))):
        depth, step = depth + 1, outer
    return depth
