"""A run's place in the application's OTel trace, and its content-free spans on the application's provider.

No twin is ever made current. Each remembers the application's span that was current when it began, and is the parent
of what begins inside it while that span is still the current one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from os import urandom
from time import time_ns
from typing import Any

from msgspec import Struct, field
from opentelemetry.context import Context, get_current
from opentelemetry.trace import (
    INVALID_SPAN,
    INVALID_SPAN_CONTEXT,
    NonRecordingSpan,
    Span,
    SpanContext,
    SpanKind,
    StatusCode,
    get_current_span,
    set_span_in_context,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from pramana.context import Hidden, Place, here
from pramana.recording import app_tracing
from pramana.recording.run_spans import Chain
from pramana.seam import Call, Opening
from pramana_proto import attributes as a
from pramana_proto.signals import let_through
from pramana_proto.span import NO_IDS
from pramana_proto.warning import warn_once
from pramana_proto.words import Kind, Outcome, RunKind

_USAGE = (a.INPUT_TOKENS, a.OUTPUT_TOKENS)


class _Twin(Struct, eq=False):
    name: str
    attributes: dict[str, Any]
    under: SpanContext  # the application's span that was current
    outer: "_Twin | None"
    started: int = field(default_factory=time_ns)
    kind: SpanKind = SpanKind.INTERNAL
    span: Span = INVALID_SPAN
    made: SpanContext | None = None  # when first needed, so that a run or agent that takes no step shows nothing

    def context(self) -> SpanContext:
        if self.made is None:
            self.made, parent = INVALID_SPAN_CONTEXT, _parent(self.under, self.outer)
            inside = set_span_in_context(NonRecordingSpan(parent), None if parent.is_valid else Context())
            with _Aside():
                start = app_tracing.tracer().start_span
                self.span = start(self.name, inside, self.kind, self.attributes, start_time=self.started)
                self.made = self.span.get_span_context()
        return self.made

    def end(self, error: str = "", attributes: dict[str, Any] | None = None) -> None:
        if self.span.is_recording():
            with _Aside():
                if attributes:
                    self.span.set_attributes(attributes)
                if error:
                    self.span.set_attribute("error.type", error)
                    self.span.set_status(StatusCode.ERROR)  # with no description, which would be the exception's text
                self.span.end()


class Twins:
    """Made as a run begins. The recorder calls the rest in the agent's own context."""

    def __init__(self, opening: Opening, trace_id: str) -> None:
        self._opening, self._trace_id = opening, trace_id
        self.chain: Chain | None = None  # of the run's trace, once that is open
        self._ids = NO_IDS
        self.steps: dict[int, _Twin] = {}
        self._agents: dict[str, list[_Twin]] = {}  # that are acting, by lane
        attributes = {a.OPERATION: "invoke_workflow", "gen_ai.workflow.name": opening.name, a.TRACE_ID: trace_id}
        under, outer = get_current_span().get_span_context(), None
        # The runs of one process are not one OTel trace, but a run inside a function or request belongs to that one's.
        if _open and not opening.completed and (place := here()) and place.run.kind is not RunKind.SCRIPT:
            twins = _open.get(place.run.mode.trace_id)
            outer = twins._around(place) if twins else None
        self._run = _Twin(f"invoke_workflow {opening.name}", attributes, under, outer)

    def rename(self, name: str) -> None:
        self._run.name, self._run.attributes["gen_ai.workflow.name"] = f"invoke_workflow {name}", name

    def open(self) -> tuple[str, str]:
        """The run is going to have a trace. Returns its OTel trace id, and the span that its records go under."""
        run = self._run
        span: Any = get_current_span()
        # An automatic run begins before any span of the application.
        if span is not INVALID_SPAN and not run.under.is_valid:
            if app_tracing.is_model_span(span) or app_tracing.is_tool_span(span, ""):
                run.under = getattr(span, "parent", None) or INVALID_SPAN_CONTEXT
            else:
                run.under = span.get_span_context()
            if run.under.is_valid:
                run.started = max(run.started, getattr(span, "start_time", 0) or 0)
        if not run.under.is_valid and (header := self._opening.traceparent):
            remote = TraceContextTextMapPropagator().extract({"traceparent": header}, Context())
            run.under = get_current_span(remote).get_span_context()
        if app_tracing.provider():
            _open[self._trace_id] = self
            if run.context().is_valid and self._opening.kind is RunKind.SCRIPT:
                with _Aside():
                    app_tracing.before_shutdown(lambda: self.close(Outcome.RETURNED, ""))
        else:
            run.made = INVALID_SPAN_CONTEXT
        self._ids = _ids(run.context()) or _ids(run.under) or (urandom(16).hex(), "")
        return self._ids

    def begin(self, call: Call, number: int) -> tuple[str, str]:
        """The same for a step."""
        span = get_current_span(otel) if (otel := get_current()) else INVALID_SPAN
        if not app_tracing.provider():
            return (span is not INVALID_SPAN and _ids(span.get_span_context())) or self._ids
        under, outer = span.get_span_context(), self._around(call.place)
        outer.context()
        name, attributes = call.name, {a.TRACE_ID: self._trace_id, a.STEP: number, a.AGENT: call.place.agent}
        twin = None
        if call.kind is Kind.MODEL and not app_tracing.is_model_span(span):
            operation = a.OPERATIONS.get(name, name)
            attributes |= {a.OPERATION: operation, a.MODEL: call.model, a.PROVIDER: call.provider}
            twin = _Twin(f"{operation} {call.model}".rstrip(), attributes, under, outer, kind=SpanKind.CLIENT)
        elif call.kind is Kind.TOOL and not call.nested_run and not app_tracing.is_tool_span(span, name):
            attributes |= {a.OPERATION: "execute_tool", a.TOOL: name}
            twin = _Twin(f"execute_tool {name}", attributes, under, outer)
        if twin is None:
            return _ids(_parent(under, outer)) or self._ids
        attributes |= {a.FUNCTION: call.site.function, a.FILE: call.site.file, a.LINE: call.site.line}
        twin.attributes = {key: value for key, value in attributes.items() if value}
        self.steps[number] = twin
        return _ids(twin.context()) or _ids(under) or self._ids

    def finish(self, number: int, outcome: Outcome, detail: str, tokens: tuple[int, int] | None) -> None:
        """`detail` is the type of an exception, or an HTTP status."""
        if twin := self.steps.pop(number, None):
            usage = tokens and {key: count for key, count in zip(_USAGE, tokens, strict=True) if count}
            twin.end(detail if outcome is Outcome.RAISED or detail.isdigit() else "", usage)

    @contextmanager
    def agent(self, name: str) -> Iterator[None]:
        span, place = get_current_span(), here()
        if place is None or not app_tracing.provider() or app_tracing.is_agent_span(span, name):
            yield
            return
        attributes = {a.OPERATION: "invoke_agent", a.AGENT: name, a.TRACE_ID: self._trace_id}
        twin = _Twin(f"invoke_agent {name}", attributes, span.get_span_context(), self._around(place, any_agent=True))
        acting = self._agents.setdefault(place.lane.id, [])
        acting.append(twin)
        try:
            yield
        finally:
            acting.remove(twin)
            if not acting:
                self._agents.pop(place.lane.id, None)
            twin.end()

    def close(self, outcome: Outcome, detail: str) -> None:
        """`detail` is the type of an exception."""
        if _open.pop(self._trace_id, None):
            witnessed = {a.RECORDS: self.chain.count, a.HEAD: self.chain.head.hex()} if self.chain else {}
            self._run.end(detail if outcome is Outcome.RAISED else "", witnessed)

    def _around(self, place: Place, *, any_agent: bool = False) -> _Twin:
        """The innermost twin that a place is in: of its step, its agent or its run."""
        step, lane = self.steps.get(place.step, self._run), place.lane.id
        while lane and self._agents:
            for twin in reversed(self._agents.get(lane, ())):
                if any_agent or twin.attributes[a.AGENT] == place.agent:
                    return twin if step is self._run or twin.started >= step.started else step
            lane = lane.rpartition("/")[0]
        return step


_open: dict[str, Twins] = {}  # by trace id


def _parent(under: SpanContext, outer: _Twin | None) -> SpanContext:
    if outer and (not under.is_valid or under.span_id == outer.under.span_id):
        return ours if (ours := outer.context()).is_valid else under
    return under


def _ids(span: SpanContext) -> tuple[str, str] | None:
    return (span.trace_id.to_bytes(16).hex(), span.span_id.to_bytes(8).hex()) if span.is_valid else None


class _Aside(Hidden):
    """A replay makes no twins, so what the application's processors read, print or raise for one is not the run's."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        super().__exit__(kind, error, traceback)
        if not isinstance(error, Exception):
            return False
        let_through(error)
        warn_once(f"the application's tracing raised {type(error).__name__} on one of Pramana's spans")
        return True
