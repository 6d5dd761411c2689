"""What the page of a comparison shows beyond its totals."""

from dataclasses import dataclass, replace

from pramana_cli.views.marking import Sides, marked
from pramana_cli.views.wording import readable
from pramana_replayer.compare.comparison import Comparison
from pramana_replayer.compare.outcomes import Change, How, Outcome, Prose, TraceComparison

PROSE_SHOWN = 10
MEANINGS = {
    Outcome.BEHAVIOURAL: "A different decision",
    Outcome.ERRORED: "Fails now",
    Outcome.REORDERED: "In another order",
    Outcome.CONSEQUENT: "Follows from a finding",
    Outcome.HALTED: "The sandbox stopped",
    Outcome.UNSTABLE: "The original varies too",
    Outcome.COSMETIC: "Only the wording",
    Outcome.SUPERSEDED: "Failed, then retried",
    Outcome.UNCHANGED: "The same",
}


@dataclass(frozen=True, slots=True)
class Corpus:
    traces: list[TraceComparison]  # those that need a look come first
    prose: list[tuple[str, Prose]]  # the first few changes of wording, each with its trace's id


def corpus_of(comparison: Comparison) -> Corpus:
    traces = [replace(trace, steps=()) for trace in comparison.traces]
    prose = [(trace.id, one) for trace in traces for one in trace.prose[:PROSE_SHOWN]][:PROSE_SHOWN]
    return Corpus(sorted(traces, key=lambda trace: (not trace.findings, not trace.problem, not trace.noise)), prose)


def sides_of(change: Change) -> Sides:
    old, new = readable(change.old), readable(change.new)
    match change.how:
        case How.ADDED:
            return Sides([], [(new, True)])
        case How.MISSING:
            return Sides([(old, True)], [])
        case How.FAILED:
            return Sides([("no error", False)], [(str(change.new), True)])
        case How.RECOVERED:
            return Sides([(str(change.old), True)], [("no error", False)])
        case How.MOVED:
            return Sides([("after ", False), (str(change.old), True)], [("before ", False), (str(change.old), True)])
    return marked(old, new)
