"""A comparison as JSON, written one trace at a time."""

from collections.abc import Iterator
from typing import Any

from pramana_cli.reports.markup import json_document
from pramana_replayer.compare.comparison import Comparison, Group, to_json
from pramana_replayer.compare.outcomes import Finding, TraceComparison


def pieces(comparison: Comparison) -> Iterator[str]:
    totals = comparison.totals
    head = to_json(comparison.heading) | {
        "compared": totals.compared,
        "counts": totals.counts,
        "flagged": totals.flagged,
        "uncompared": totals.uncompared,
        "groups": [_group(group) for group in totals.groups],
        "noise": [_group(group) for group in totals.noise],
        "not_exercised": dict(totals.not_exercised),
        "unchecked": dict(totals.unchecked),
        "blocked": dict(totals.blocked),
        "spent": to_json({"recorded": totals.recorded, "live": totals.live, "control": totals.control}),
    }
    return json_document(head, map(_trace, comparison.traces))


def _group(group: Group) -> dict[str, Any]:
    return {"title": group.title, "outcome": group.outcome, "traces": group.traces, "controls": dict(group.controls)}


def _trace(trace: TraceComparison) -> dict[str, Any]:
    roots = {"findings": list(map(_finding, trace.findings)), "noise": list(map(_finding, trace.noise))}
    return {**to_json(trace), **roots}


def _finding(finding: Finding) -> dict[str, Any]:
    return {"title": finding.title, **to_json(finding)}
