"""A comparison as JSON, written one trace at a time."""

from collections.abc import Iterator
from typing import Any

import msgspec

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
        "blocked": dict(totals.blocked),
        "spent": to_json({"recorded": totals.recorded, "live": totals.live, "control": totals.control}),
    }
    yield _text(head).removesuffix("\n}") + ',\n  "traces": ['
    for place, trace in enumerate(comparison.traces):
        yield "," * bool(place) + "\n    " + _text(_trace(trace)).replace("\n", "\n    ")
    yield "\n  ]\n}\n"


def _group(group: Group) -> dict[str, Any]:
    return {"title": group.title, "outcome": group.outcome, "traces": group.traces, "controls": dict(group.controls)}


def _trace(trace: TraceComparison) -> dict[str, Any]:
    roots = {"findings": list(map(_finding, trace.findings)), "noise": list(map(_finding, trace.noise))}
    return {**to_json(trace), **roots}


def _finding(finding: Finding) -> dict[str, Any]:
    return {"title": finding.title, **to_json(finding)}


def _text(data: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(data), indent=2).decode()
