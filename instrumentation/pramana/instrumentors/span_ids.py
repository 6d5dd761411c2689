"""What the application reads of its own OTel spans. Their ids reach responses and tools, and a replay has no spans."""

import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from opentelemetry.trace import SpanContext, TraceFlags, TraceState

from pramana.call_site import LOGGING, role_of
from pramana.instrumentors.base import Instrumentor
from pramana.reading import reader
from pramana.seam import Source
from pramana_proto.words import Kind

_OF_SPAN = Source(Kind.RANDOM, lambda now, generator, live: live, plain=True)


def _is_telemetry(frame: FrameType | None) -> bool:
    """A log filter or a span processor, which a replay may well not call."""
    while frame is not None:
        if role_of(frame) is LOGGING or str(frame.f_globals.get("__name__")).startswith("opentelemetry.sdk."):
            return True
        frame = frame.f_back
    return False


def _recorded(name: str, encode: Callable[[Any], Any], decode: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def make(original: Any) -> Callable[..., Any]:
        def read(self: Any) -> Any:
            live = original(self)
            if (found := reader()) is None or _is_telemetry(sys._getframe(1)):
                return live
            encoded = encode(live)
            served = found[0].read(_OF_SPAN, name, found[1], found[2], None, encoded)
            return live if served == encoded else decode(served)

        return read

    return make


def _as_text(context: SpanContext) -> str:
    ids = f"{context.trace_id:032x}-{context.span_id:016x}"
    return f"{ids}-{context.trace_flags:02x}-{context.is_remote:d}"


def _from_text(text: str) -> SpanContext:
    trace_id, span_id, flags, remote = (int(part, 16) for part in text.split("-"))
    return SpanContext(trace_id, span_id, bool(remote), TraceFlags(flags), TraceState())


class SpanIdInstrumentor(Instrumentor):
    module = "opentelemetry.trace.span"
    span = "NonRecordingSpan"

    def patch(self, module: ModuleType) -> None:
        span = getattr(module, self.span)
        self.wrap(span, "get_span_context", _recorded("span.get_span_context", _as_text, _from_text))
        self.wrap(span, "is_recording", _recorded("span.is_recording", bool, bool))


class SdkSpanIdInstrumentor(SpanIdInstrumentor):
    module = "opentelemetry.sdk.trace"
    span = "Span"


INSTRUMENTORS = [SpanIdInstrumentor, SdkSpanIdInstrumentor]
