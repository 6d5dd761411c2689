"""Records arrive in any order, more than once, and sometimes not at all."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pramana_exporter.store import Filter
from support.traces import TraceBuilder


def built(steps=6):
    trace = TraceBuilder()
    for number in range(steps):
        trace.tool("refund", {"amount": number}, "ok " * 400)
    return trace.close("done\n")


@settings(max_examples=40)
@given(order=st.permutations(list(range(14)) * 2), size=st.integers(1, 28))
def test_any_order_and_duplicates_give_the_same_trace(store, order, size):
    trace = built()
    for start in range(0, len(order), size):
        store.add([trace.entries[index] for index in order[start : start + size]])
    summary = store.summary(trace.id)
    assert (summary.status, summary.steps, summary.head) == ("complete", 6, trace.chain.head)
    assert list(store.entries(trace.id)) == trace.entries


@pytest.mark.parametrize("lost", range(14))
def test_a_lost_record_is_never_complete(store, lost):
    trace = built()
    store.add(trace.entries[:lost] + trace.entries[lost + 1 :])
    wanted = "open" if lost == 13 else "incomplete"
    assert (store.summary(trace.id).status, store.trace(trace.id).status) == (wanted, wanted)


def test_filters(store):
    trace = TraceBuilder(name="nightly").model({"model": "m-1"}, {}).tool("audit", {}, 1).close()
    store.add(trace.entries)
    for wanted in (Filter(name="nightly"), Filter(model="m-1"), Filter(tool="audit"), Filter(id_prefix=trace.id[:9])):
        assert [summary.id for summary in store.find(wanted)] == [trace.id]
    assert store.find(Filter(tool="audit", until=trace.time - 10**9)) == []


def test_a_trace_is_found_by_any_otel_trace_that_it_took_a_step_in(store):
    trace = TraceBuilder(otel_trace_id="a1" * 16).tool("audit", {}, 1, otel_trace_id="b2" * 16).close()
    store.add(trace.entries)
    for otel_trace_id, found in (("a1", [trace.id]), ("b2", [trace.id]), ("c3", [])):
        assert [summary.id for summary in store.find(Filter(otel_trace_id=otel_trace_id * 16))] == found
