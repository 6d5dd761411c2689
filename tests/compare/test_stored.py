import pytest

from pramana_exporter.store import open_store
from pramana_exporter.store.comparisons import Comparisons
from pramana_replayer.compare import stored
from pramana_replayer.compare.comparison import Heading, Options
from pramana_replayer.compare.outcomes import (
    Change,
    ComparedStep,
    Control,
    Finding,
    How,
    Outcome,
    Prose,
    TraceComparison,
    Verdict,
    no_counts,
)


def flagged(number, path):
    change = Change(How.CHANGED, "refund", path, "private-old", 2**70)
    step = ComparedStep(Outcome.BEHAVIOURAL, "model", "chat", recorded=1, live=1, changes=(change,))
    finding = Finding(Outcome.BEHAVIOURAL, step, Control(Verdict.INCONCLUSIVE, "private-note", 1, (change,)), (step,))
    return TraceComparison(
        f"{number:032x}",
        compared=2,
        counts=no_counts() | {"behavioural": 2},
        findings=(finding, finding),
        prose=(Prose("reply", "", 1, "private-a", "private-b"),),
        steps=(step, step),
        blocked=("private-host",),
    )


@pytest.fixture
def store(location):
    with open_store(location, create=True) as store:
        yield store


def test_a_comparison_comes_back_in_order_and_grouped(store):
    heading = Heading("ab" * 16, 5, "PR-212", 41, Options({"old": "new"}, ("notify.text",)))
    traces = [flagged(n, f".items[{n}].amount" if n % 4 else ".private-key") for n in range(40)]
    stored.begin(store, heading)
    for place in reversed(range(40)):
        stored.keep(store, heading.id, place, traces[place])

    assert Comparisons(store).find("ac") == []
    comparison = stored.load(store, *Comparisons(store).find("aba"))
    assert (comparison.heading, list(comparison.traces)) == (heading, traces)
    totals = comparison.totals
    assert [(group.title, group.traces) for group in totals.groups] == [
        ("refund.items[].amount changed", 30),
        ("refund.private-key changed", 10),
    ]
    assert (totals.traces, totals.flagged, totals.uncompared, totals.compared) == (41, 40, 1, 80)


def test_without_its_detail_a_trace_keeps_its_findings_and_no_content(store):
    comparison = stored.begin(store, Heading("ab" * 16, 5, "", 1))
    stored.keep(store, "ab" * 16, 0, flagged(1, ".private-key"))
    store.database.query("UPDATE compared SET detail = NULL WHERE place = 0")
    [row], [trace] = Comparisons(store).traces("ab" * 16), comparison.traces
    assert b"private" not in row.summary
    assert (trace.erased, len(trace.findings), trace.counts["behavioural"]) == (True, 2, 2)
