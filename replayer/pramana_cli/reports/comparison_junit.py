"""A comparison as JUnit XML: one case for each trace, which fails on a finding and errs if it was not compared."""

from collections.abc import Iterator
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

from pramana_cli.reports.comparison_outline import MOST_PROSE, facts, finding_lines, prose_lines
from pramana_cli.text import one_line
from pramana_replayer.compare.comparison import Comparison
from pramana_replayer.compare.gate import meets
from pramana_replayer.compare.outcomes import Outcome, TraceComparison

_NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}  # the other such characters are already spelled out


def pieces(comparison: Comparison) -> Iterator[str]:
    fail_on = comparison.heading.options.fail_on or (Outcome.BEHAVIOURAL,)
    kinds = [_kind(trace, fail_on) for trace in comparison.traces]
    unstarted = comparison.totals.traces - len(kinds)
    kinds += ["error"] * bool(unstarted)
    numbers = f'tests="{len(kinds)}" failures="{kinds.count("failure")}" errors="{kinds.count("error")}"'
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<testsuites {numbers}>\n<testsuite name="pramana model-diff" {numbers}>\n<properties>\n'
    for name, text in facts(comparison):
        yield f"<property name={quoteattr(name)} value={quoteattr(text)}/>\n".translate(_NOT_XML)
    yield "</properties>\n"
    yield from (_case(trace, _kind(trace, fail_on)) for trace in comparison.traces)
    if unstarted:
        yield _case(TraceComparison("the rest", problem=f"{unstarted} traces were never started"), "error")
    yield "</testsuite>\n</testsuites>\n"


def _kind(trace: TraceComparison, fail_on: tuple[str, ...]) -> str:
    return "failure" if meets(fail_on, len(trace.findings), trace.counts) else "error" if trace.problem else ""


def _case(trace: TraceComparison, kind: str) -> str:
    case = ElementTree.Element("testcase", classname=one_line(trace.name or "pramana"), name=trace.id)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in trace.counts.items() if count)
    if kind:
        titles = "; ".join(finding.title for finding in trace.findings) or counts
        verdict = ElementTree.SubElement(
            case, kind, message=one_line(trace.problem if kind == "error" else titles, 400)
        )
        verdict.text = "\n".join(line for finding in trace.findings for line in finding_lines(finding))
    said = [counts, *(line for finding in trace.noise for line in finding_lines(finding))]
    said += [line for prose in trace.prose[:MOST_PROSE] for line in prose_lines(trace.id, prose)]
    said += [one_line(f"not compared: {trace.problem}", 400)] * bool(trace.problem)
    said += [one_line(f"not exercised: {call}") for call in dict.fromkeys(trace.not_exercised)]
    said += [one_line(f"refused: {connection}") for connection in trace.blocked]
    ElementTree.SubElement(case, "system-out").text = "\n".join(said)
    return ElementTree.tostring(case, encoding="unicode").translate(_NOT_XML) + "\n"
