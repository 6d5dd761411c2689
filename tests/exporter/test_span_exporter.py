"""The public exporter, behind a real provider of the SDK."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from pramana_exporter import PramanaSpanExporter
from pramana_proto import attributes as a

TRACE = "ab" * 16


def test_it_chains_decision_spans_and_ignores_all_others(project, monkeypatch):
    monkeypatch.setenv("PRAMANA_STORE", str(project.path / ".pramana"))
    provider, exporter = TracerProvider(shutdown_on_exit=False), PramanaSpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    step = {a.KIND: "tool", a.NAME: "refund", a.STEP: 1, a.LANE: "main", a.FUNCTION: "handle"}
    for event, attributes in [
        ("open", {a.KIND: "script", a.NAME: "agent.py", a.PAYLOAD: b'{"argv":[]}'}),
        ("start", step | {a.MARKS: (4,), a.PAYLOAD: '{"item":"café"}'.encode(), "http.route": "/"}),
        ("end", step | {a.MARKS: (8,), a.OUTCOME: "returned", a.PAYLOAD: b'{"value":20}'}),
        ("close", {a.OUTCOME: "returned"}),
    ]:
        provider.get_tracer("app").start_span("GET /", attributes={"http.route": "/"}).end()
        provider.get_tracer("app").start_span(event, attributes=attributes | {a.TRACE_ID: TRACE, a.EVENT: event}).end()
    assert exporter.force_flush()
    provider.shutdown()

    trace = project.trace(TRACE)
    [step] = trace.steps
    assert (trace.status, trace.count, step.start.function) == ("complete", 4, "handle")
    assert (step.input.tree(), step.output.tree(), list(step.end.marks)) == ({"item": "café"}, {"value": 20}, [8])
