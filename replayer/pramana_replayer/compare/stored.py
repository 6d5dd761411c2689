"""Comparisons to and from the store. Only a trace's `detail` holds recorded content."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import msgspec

from pramana_exporter.store import Store
from pramana_exporter.store.comparisons import Compared, Comparisons, StoredComparison
from pramana_proto.errors import DamagedError
from pramana_replayer.compare.comparison import Comparison, Heading
from pramana_replayer.compare.outcomes import ComparedStep, Control, Finding, TraceComparison

T = TypeVar("T")


def begin(store: Store, heading: Heading) -> Comparison:
    """Store a comparison that has no trace yet."""
    row = StoredComparison(heading.id, heading.time, heading.change_id, msgspec.json.encode(heading))
    Comparisons(store).add(row)
    return load(store, row)


def keep(store: Store, comparison_id: str, place: int, trace: TraceComparison) -> None:
    summary, detail = msgspec.json.encode(without_content(trace)), msgspec.json.encode(trace)
    Comparisons(store).add_trace(comparison_id, Compared(place, trace.id, summary, detail))


def load(store: Store, row: StoredComparison) -> Comparison:
    """Its traces are read when they are gone through, so the store must still be open then."""
    return Comparison(_decode(row.summary, Heading), _Traces(store, row.id))


def read_compared(row: Compared) -> TraceComparison:
    trace = _decode(row.detail or row.summary, TraceComparison)
    return trace if row.detail else replace(trace, erased=True)


def without_content(trace: TraceComparison) -> TraceComparison:
    """Even a tool's name or an argument's path may be the model's own words, so neither stays."""
    return replace(
        trace,
        findings=tuple(map(_bare, trace.findings)),
        noise=tuple(map(_bare, trace.noise)),
        prose=(),
        steps=(),
        problem=trace.problem and "not compared in full",
        unchecked=(),
        blocked=(),
    )


def _bare(finding: Finding) -> Finding:
    step = ComparedStep(finding.outcome, finding.step.kind, "", recorded=finding.step.recorded, live=finding.step.live)
    return Finding(finding.outcome, step, Control(finding.control.verdict, "", finding.control.runs))


@dataclass(frozen=True, slots=True)
class _Traces:
    store: Store
    comparison_id: str

    def __iter__(self) -> Iterator[TraceComparison]:
        return map(read_compared, Comparisons(self.store).traces(self.comparison_id))


def _decode(data: bytes, form: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=form)
    except msgspec.DecodeError as error:
        raise DamagedError(f"a stored comparison cannot be read: {error}") from error
