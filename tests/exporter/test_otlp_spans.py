"""Entries become spans and spans become entries, and no change on the way goes unnoticed."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from pramana_exporter.otlp.spans import PART_SIZE, SpanWriter
from pramana_exporter.receiver.spans import read_spans
from pramana_exporter.store import Filter, open_store
from support.traces import TraceBuilder, refunds

LARGE = random.Random(1).randbytes(PART_SIZE).hex()
writer = SpanWriter("shop")


@pytest.fixture(autouse=True)
def no_earlier_closings():
    closings(), closings()


def closings():
    return [Span.FromString(span) for span in writer.closings()]


def spans_of(trace):
    return [Span.FromString(span) for span in writer.spans(trace.entries)]


def receive(store, spans):
    arrivals, tally = read_spans(writer.request(span.SerializeToString() for span in spans))
    store.receive(arrivals)
    return tally


def attributes(span):
    return {pair.key: pair.value.ListFields()[0][1] for pair in span.attributes}


def statuses(store, trace):
    return store.summary(trace.id).status, store.trace(trace.id).status


def test_spans_describe_their_records_in_the_applications_otel_trace():
    otel = {"otel_trace_id": "ab" * 16, "otel_parent_id": "cd" * 8}
    trace = TraceBuilder(**otel).model({"model": "m-1"}, {}, **otel).tool("refund", {}, 1, **otel).close()
    spans = spans_of(trace)
    assert {(span.trace_id.hex(), span.parent_span_id.hex()) for span in spans} == {("ab" * 16, "cd" * 8)}
    assert len({span.span_id for span in spans}) == 6
    assert spans == spans_of(trace)
    model = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m-1", "gen_ai.provider.name": "openai"}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "pramana.entry": trace.entries[3]}
    site = {"code.function.name": "handle", "code.file.path": "agent.py", "code.line.number": 10}
    assert attributes(spans[1]).items() >= (model | site).items()
    assert attributes(spans[3]).items() >= (tool | site).items()


@settings(max_examples=10)
@given(order=st.permutations(list(range(7)) * 2))
def test_parts_arrive_in_any_order_twice_and_at_any_receiver(shared_location, order):
    trace = refunds(1, LARGE)
    spans = spans_of(trace)
    assert len(spans) == 7
    for index in order:
        with open_store(shared_location, create=True) as store:
            receive(store, [spans[index]])
    with open_store(shared_location) as store:
        assert list(store.entries(trace.id)) == trace.entries
        assert statuses(store, trace) == ("complete", "complete")
        assert store.database.query("SELECT * FROM parts WHERE trace_id = ?", (trace.id,)) == []


def test_any_dropped_span_is_noticed(store):
    for lost in range(7):
        spans = spans_of(trace := refunds(1, LARGE))
        del spans[lost]
        receive(store, [*spans, *closings()])
        assert statuses(store, trace) == ("incomplete", "incomplete")


def test_a_lost_request_is_noticed_through_the_next_and_made_good_when_it_comes(store):
    begun, short = refunds(), refunds()
    *sent, last = spans_of(begun)
    receive(store, sent)
    late = [last, *spans_of(short), *closings()]
    assert statuses(store, begun) == ("open", "open")
    assert receive(store, closings()) == (0, 0, 0)
    assert [statuses(store, trace) for trace in (begun, short)] == [("incomplete", "incomplete")] * 2
    assert str(store.trace(begun.id).broken) == "record 7 was sent, and has not arrived"
    assert closings() == []
    receive(store, late)
    assert [statuses(store, trace) for trace in (begun, short)] == [("complete", "complete")] * 2
    assert store.summary(short.id).started == store.trace(short.id).open.time_ns


def test_an_edited_list_of_closings_makes_no_trace_complete(store):
    spans, [listed] = spans_of(trace := refunds()), closings()
    value = listed.attributes[0].value
    value.string_value = value.string_value.replace(f"{trace.id}:8", f"{trace.id}:7")
    receive(store, [*spans[:-1], listed])
    assert statuses(store, trace) == ("open", "open")


def change(pair):
    field, value = pair.value.ListFields()[0]
    if isinstance(value, int):
        setattr(pair.value, field.name, value + 1)
    else:
        setattr(pair.value, field.name, value[:-1] + (b"~" if isinstance(value, bytes) else "~"))


@pytest.mark.parametrize(("result", "place"), [("ok", 0), ("ok", 1), ("ok", 3), (LARGE, 3)], ids=lambda x: str(x)[:2])
def test_any_edited_or_removed_attribute_is_noticed(store, result, place):
    for index in range(len(spans_of(refunds(1, result))[place].attributes)):
        for edit in (lambda pairs, at: change(pairs[at]), lambda pairs, at: pairs.pop(at)):
            spans = spans_of(trace := refunds(1, result))
            key = spans[place].attributes[min(index, len(spans[place].attributes) - 1)].key
            edit(spans[place].attributes, index)
            receive(store, spans)
            assert "complete" not in statuses(store, trace), key


@pytest.mark.parametrize("edit", [{"name": "x"}, {"end_time_unix_nano": 1}, {"trace_id": b"x" * 16}])
def test_an_edited_description_flags_the_trace_and_loses_no_decision(store, edit):
    spans = spans_of(trace := refunds(2))
    spans[2].MergeFrom(Span(**edit))
    assert receive(store, spans) == (5, 0, 1)
    assert statuses(store, trace) == ("incomplete", "incomplete")
    assert [step.output.tree() for step in store.trace(trace.id).steps] == [{"value": "refunded"}] * 2


def test_added_and_reordered_attributes_are_no_edit(store):
    spans = spans_of(trace := refunds(1, LARGE))
    for span in spans:
        span.attributes.add(key="k8s.pod.name").value.string_value = "agent-7"
        span.attributes.reverse()
    assert receive(store, [*spans, Span(name="GET /")]) == (7, 1, 0)
    assert statuses(store, trace) == ("complete", "complete")


def test_a_conflicting_duplicate_is_kept_and_flagged(store):
    trace = TraceBuilder()
    count, head = trace.chain.count, trace.chain.head
    trace.add("note", detail="first")
    trace.chain.restart_from(count, head)
    spans = spans_of(trace.add("note", detail="second").close())
    receive(store, [spans[0], spans[2], spans[3]])
    assert statuses(store, trace) == ("complete", "complete")
    receive(store, [spans[1]])
    assert statuses(store, trace) == ("incomplete", "incomplete")
    assert store.database.query("SELECT entry FROM conflicts WHERE trace_id = ?", (trace.id,)) == [(trace.entries[1],)]


def test_odd_names_and_numbers_do_not_stop_a_batch(store):
    name = "nul\0 '); -- " + LARGE[:9000]
    trace = TraceBuilder(name=name).step("tool", name, "value", b"{}", b"{}", input_tokens=(1 << 64) - 1).close()
    receive(store, spans_of(trace))
    assert [summary.id for summary in store.find(Filter(name=name, tool=name))] == [trace.id]
    assert store.trace(trace.id).open.name == name
