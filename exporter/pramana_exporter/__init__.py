"""Spans to storage: the spool, the OTLP exporter, the receiver, the store and evidence export."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pramana_exporter.span_exporter import PramanaSpanExporter

__all__ = ["PramanaSpanExporter"]


def __getattr__(name: str) -> Any:
    # On use, so that a process that records nothing never pays for the OTel SDK and protobuf.
    if name != "PramanaSpanExporter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pramana_exporter.span_exporter import PramanaSpanExporter

    return PramanaSpanExporter
