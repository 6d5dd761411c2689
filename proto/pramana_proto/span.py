"""A decision span on its way from the recorder to the chain, where it becomes a record.

It takes the form of an OTel span where it leaves the process. Building the SDK's own here would double a step's cost.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

NO_IDS = ("", "")


class About:
    """The fields of a record that many spans share, such as those of every start of one tool at one site."""

    __slots__ = ("event", "fields", "prepared")

    def __init__(self, event: str, **fields: Any) -> None:
        self.event, self.fields = event, fields
        self.prepared: Any = None  # by the chain's writer, once for all those spans

    def adding(self, **fields: Any) -> "About":
        return About(self.event, **self.fields | fields)


class DecisionSpan(Struct, gc=False):
    trace_id: str
    about: About
    time_ns: int
    payload: bytes | None = None
    step: int = 0
    marks: Sequence[int] = ()
    otel_ids: tuple[str, str] = NO_IDS  # of its OTel trace and parent
    tokens: tuple[int, int] | None = None  # in and out
    redacted: bool = False
