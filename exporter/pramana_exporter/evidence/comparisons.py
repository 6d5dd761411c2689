"""A stored comparison as the documents of its evidence: one that sums it up, then one for each trace."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pramana_exporter.store import Store
from pramana_exporter.store.comparisons import Compared, Comparisons, StoredComparison
from pramana_proto.documents import compact, field, load

_STORED = "a stored comparison"


def documents(store: Store, comparison: StoredComparison, *, withhold: bool) -> Iterator[dict[str, Any]]:
    heading, counts = load(comparison.summary, _STORED), Counter[str]()
    compared = findings = 0
    for row in Comparisons(store).traces(comparison.id):
        summary = load(row.summary, _STORED)
        counts.update(field(summary, "counts", dict))
        findings += len(field(summary, "findings", list))
        compared += not summary.get("problem")
    yield {
        "id": comparison.id,
        "time": comparison.time,
        "change_id": comparison.change_id,
        "counts": dict(counts),
        "findings": findings,
        "uncompared": max(field(heading, "selected", int) - compared, 0),
        "heading": heading,
    }
    for row in Comparisons(store).traces(comparison.id):
        detail = None if withhold or row.detail is None else load(row.detail, _STORED)
        yield {"place": row.place, "trace_id": row.trace_id, "summary": load(row.summary, _STORED), "detail": detail}


def add_comparison(store: Store, given: Iterator[dict[str, Any]]) -> bool:
    """False if the store has it already."""
    comparisons, about = Comparisons(store), next(given)
    name = field(about, "id", str)
    if comparisons.find(name):
        return False
    heading = compact(field(about, "heading", dict))
    comparisons.add(StoredComparison(name, field(about, "time", int), field(about, "change_id", str), heading))
    for row in given:
        summary, detail = compact(field(row, "summary", dict)), row.get("detail") and compact(row["detail"])
        comparisons.add_trace(name, Compared(field(row, "place", int), field(row, "trace_id", str), summary, detail))
    return True
