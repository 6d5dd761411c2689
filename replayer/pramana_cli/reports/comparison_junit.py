"""A comparison as JUnit XML: one case for each trace, which fails on a finding and errs if it was not compared."""

from collections.abc import Iterator

from pramana_cli.reports.comparison_outline import MOST_PROSE, facts, finding_lines, prose_lines
from pramana_cli.reports.markup import Case, junit_document
from pramana_proto.text import one_line
from pramana_replayer.compare.comparison import Comparison
from pramana_replayer.compare.gate import meets
from pramana_replayer.compare.outcomes import Outcome, TraceComparison


def pieces(comparison: Comparison) -> Iterator[str]:
    fail_on = comparison.heading.options.fail_on or (Outcome.BEHAVIOURAL,)
    kinds = [_kind(trace, fail_on) for trace in comparison.traces]
    unstarted = comparison.totals.traces - len(kinds)
    cases = (_case(trace, _kind(trace, fail_on)) for trace in comparison.traces)
    return junit_document("pramana model-diff", kinds, cases, unstarted, facts(comparison))


def _kind(trace: TraceComparison, fail_on: tuple[str, ...]) -> str:
    return "failure" if meets(fail_on, len(trace.findings), trace.counts) else "error" if trace.problem else ""


def _case(trace: TraceComparison, kind: str) -> Case:
    counts = ", ".join(f"{count} {outcome}" for outcome, count in trace.counts.items() if count)
    titles = "; ".join(finding.title for finding in trace.findings) or counts
    detail = [line for finding in trace.findings for line in finding_lines(finding)]
    said = [counts, *(line for finding in trace.noise for line in finding_lines(finding))]
    said += [line for prose in trace.prose[:MOST_PROSE] for line in prose_lines(trace.id, prose)]
    said += [one_line(f"not compared: {trace.problem}", 400)] * bool(trace.problem)
    said += [one_line(f"not exercised: {call}") for call in dict.fromkeys(trace.not_exercised)]
    said += [one_line(f"compared only by type: {name}") for name in trace.unchecked]
    said += [one_line(f"refused: {connection}") for connection in trace.blocked]
    return Case(trace.id, trace.name, kind, trace.problem if kind == "error" else titles, detail, said)
