"""The exporter as OpenTelemetry's SDK knows it, for decision spans that come through a pipeline of the user's."""

from collections.abc import Sequence

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from pramana_exporter.journal import Journal
from pramana_exporter.settings import Settings
from pramana_proto.attributes import EVENT, FIELDS, PAYLOAD, TRACE_ID
from pramana_proto.span import About, DecisionSpan


class PramanaSpanExporter(SpanExporter):
    """Exports Pramana's decision spans to the store or endpoint that the environment names, and ignores all others.

    Give it each trace's spans in order and unaltered: use no sampler, span limit or batching processor before it.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self._journal = Journal(settings or Settings.from_environment())

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        kept = [self._journal.write(decision) for decision in map(_decision, spans) if decision]
        return SpanExportResult.SUCCESS if all(kept) else SpanExportResult.FAILURE

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Whether everything exported so far has reached its destination."""
        return self._journal.flush(timeout_millis / 1000)

    def shutdown(self) -> None:
        self._journal.shutdown()


def _decision(span: ReadableSpan) -> DecisionSpan | None:
    attributes = dict(span.attributes or {})
    if EVENT not in attributes or TRACE_ID not in attributes:
        return None
    trace_id, payload = str(attributes.pop(TRACE_ID)), attributes.get(PAYLOAD)
    about = About(**{FIELDS[name]: value for name, value in attributes.items() if name in FIELDS})  # type: ignore[arg-type]
    # SDKs as old as 1.43 turn an attribute's bytes into text.
    return DecisionSpan(trace_id, about, span.end_time or 0, payload.encode() if isinstance(payload, str) else payload)  # type: ignore[arg-type]
