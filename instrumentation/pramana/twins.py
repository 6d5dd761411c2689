"""A run's place in the application's OTel trace, and its content-free spans on the application's provider."""

from contextlib import AbstractContextManager, nullcontext
from os import urandom
from typing import Any

from opentelemetry.trace import get_current_span

from pramana.seam import Call, Opening
from pramana_proto.words import Outcome


class Twins:
    """Made as a run begins. The recorder calls the rest in the agent's own context."""

    def __init__(self, opening: Opening, trace_id: str) -> None:
        self._outer = get_current_span().get_span_context()
        self._otel_trace_id = ""

    def open(self) -> tuple[str, str]:
        """The run is going to have a trace. Returns its OTel trace id and its parent's span id."""
        outer = self._outer if self._outer.is_valid else get_current_span().get_span_context()
        self._otel_trace_id = f"{outer.trace_id:032x}" if outer.is_valid else urandom(16).hex()
        return self._otel_trace_id, f"{outer.span_id:016x}" if outer.is_valid else ""

    def begin(self, call: Call, number: int) -> tuple[str, str]:
        """The same for a step."""
        parent = get_current_span().get_span_context()
        return (f"{parent.trace_id:032x}", f"{parent.span_id:016x}") if parent.is_valid else (self._otel_trace_id, "")

    def finish(self, number: int, outcome: Outcome, fields: dict[str, Any]) -> None:
        """`fields` are those of the end record."""

    def agent(self, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    def close(self, outcome: Outcome, detail: str, count: int, head: bytes) -> None:
        """`detail` is the type of an exception, and `head` the hash of the last of `count` records."""
