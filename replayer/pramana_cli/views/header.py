"""A trace at a glance: its run, its totals and the state of its chain."""

from dataclasses import dataclass, replace

from pramana_cli.views import wording
from pramana_cli.views.contents import Content, arguments_of, content, result_of, why_absent
from pramana_proto.errors import DamagedError
from pramana_proto.text import counted
from pramana_proto.trace import Payload, Trace
from pramana_proto.words import RunKind, Status


@dataclass(frozen=True, slots=True)
class Header:
    id: str
    name: str
    kind: str
    status: Status
    started: int
    took: int
    otel_trace_id: str
    started_by: str  # a link
    steps: int
    input_tokens: int
    output_tokens: int
    records: int
    head: str
    broken: str  # where and why the chain stops checking
    gaps: int
    erased: int
    input: Content
    outcome: str  # empty while the run has no end
    result: Content | None
    printed: str

    @property
    def chain(self) -> str:
        if self.broken:
            return f"broken: {self.broken}; only what comes before it is shown"
        return f"{counted(self.records, 'record')} checked" + ("" if self.outcome else ", and no end yet")

    @property
    def ending(self) -> str:
        """How the run ended, in one line."""
        if self.result is None:
            return "unknown: the chain breaks first" if self.broken else "none: the run is still going, or was killed"
        if self.result.absent:
            return f"{self.outcome} ({self.result.absent})"
        exited = self.kind == RunKind.SCRIPT and "value" in self.result.data
        return f"{'exit code' if exited else self.outcome} {self.result.line}"


def header_of(trace: Trace) -> Header:
    ends = [step.end for step in trace.steps if step.end is not None]
    result = _result(trace)
    return Header(
        id=trace.id,
        name=trace.open.name,
        kind=trace.open.kind,
        status=trace.status,
        started=trace.open.time_ns,
        took=last_time(trace) - trace.open.time_ns,
        otel_trace_id=trace.open.otel_trace_id,
        started_by=trace.open.link,
        steps=len(trace.steps),
        input_tokens=sum(end.input_tokens for end in ends),
        output_tokens=sum(end.output_tokens for end in ends),
        records=trace.count,
        head=trace.head.hex(),
        broken=str(trace.broken or ""),
        gaps=len(trace.gaps),
        erased=trace.erased,
        input=content(trace.open, trace.input, _command_line if trace.open.kind == RunKind.SCRIPT else arguments_of),
        outcome=trace.close.outcome if trace.close else "",
        result=result,
        printed=str(result.data.get("stdout", "")) if result and result.data else "",
    )


def last_time(trace: Trace) -> int:
    records = [trace.close or trace.open, *trace.gaps, *(step.end or step.start for step in trace.steps)]
    return max(record.time_ns for record in records)


def _command_line(payload: Payload) -> Content:
    """The terminal is left out of the brief form: it is there only for replay."""
    given = arguments_of(payload)
    if isinstance(given.fields, dict):
        return replace(
            given, line=wording.arguments({key: given.fields[key] for key in given.fields if key != "terminal"})
        )
    return given


def _result(trace: Trace) -> Content | None:
    if trace.close is None:
        return None
    try:
        return why_absent(trace.close) if trace.result is None else result_of(trace.result)
    except DamagedError:
        return Content(absent="unreadable")
