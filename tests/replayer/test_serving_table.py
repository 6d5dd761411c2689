"""The serving table never serves a call out of its lane's order, or with another input."""

from hypothesis import given
from hypothesis import strategies as st

from pramana.context import Place
from pramana.seam import Call, Captured
from pramana_proto.reads import Site
from pramana_proto.trace import read_trace
from pramana_replayer.replay.expected import Expected, expected_steps
from pramana_replayer.replay.serving_table import ServingTable
from support.traces import TraceBuilder, value

calls = st.tuples(st.sampled_from(["balance", "withdraw"]), st.sampled_from([1, 1.0, True, "1", 2]))


def table_of(recorded):
    built = TraceBuilder()
    for lane, (name, amount) in recorded:
        built.tool(name, {"amount": amount}, None, lane=lane)
    return ServingTable(expected_steps(read_trace(built.id, built.close().entries)))


def asked(call, function="handle"):
    return Call("tool", call[0], Place(None, None), Site("agent", function), Captured(value({"amount": call[1]})))


@given(st.lists(calls, max_size=6), st.lists(calls, max_size=6), st.sampled_from(["handle", "renamed"]))
def test_one_lane_is_served_exactly_as_far_as_it_follows_the_recording(recorded, live, function):
    table = table_of([("main", call) for call in recorded])
    for number, call in enumerate(live):
        found = table.claim(asked(call, function), "main")
        assert isinstance(found, Expected) == (repr(recorded[number : number + 1]) == repr([call]))
        if not isinstance(found, Expected):
            break
        assert (found.number, found.epoch) == (number + 1, number + 1)


@given(st.lists(st.tuples(st.sampled_from("abc"), calls), max_size=9), st.randoms(use_true_random=False))
def test_each_lane_gets_its_own_steps_however_the_lanes_interleave(recorded, random):
    table = table_of(recorded)
    turns = [lane for lane, _ in recorded]
    random.shuffle(turns)
    own = {lane: [(n, call) for n, (of, call) in enumerate(recorded, 1) if of == lane] for lane in turns}
    for lane in turns:
        number, call = own[lane].pop(0)
        assert table.claim(asked(call), lane, concurrent=True).step.number == number
    assert table.unserved() == []
