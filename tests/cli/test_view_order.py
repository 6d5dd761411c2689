"""The causal order, the sequence diagram and the timeline."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pramana_cli.views.agents import Arrow, diagram
from pramana_cli.views.causal_order import causal_order
from pramana_cli.views.decisions import describe
from pramana_cli.views.family import MOST_LINKED, Family, gather
from pramana_cli.views.timeline import timeline
from pramana_exporter.store import open_store
from pramana_proto.trace import read_trace
from support.viewing import Scene, family_of, two_processes

HOUR = 3600 * 10**9


def titles(family):
    return [describe(family, happening).title for happening in causal_order(family)]


def drawn(family):
    rows = diagram(family, causal_order(family)).rows
    return [(r.kind, r.source, r.target, r.text) if isinstance(r, Arrow) else (r.agent, r.text) for r in rows]


@pytest.mark.parametrize("skew", [-HOUR, HOUR])
def test_messages_order_two_processes_from_either_end_whatever_their_clocks_say(location, skew):
    scenes = two_processes(skew)
    with open_store(location, create=True) as store:
        store.add(entry for scene in scenes for entry in scene.entries)
        for scene in scenes:
            assert titles(gather(store, [store.trace(scene.id)])) == [
                "classify",
                "send to billing",
                "receive from triage",
                "refund",
                "send to triage",
                "receive from billing",
                "close_ticket",
            ]


def test_a_sender_finds_a_receiver_that_never_answers(location):
    sender, receiver = Scene(), Scene()
    receiver.finish(receiver.wait("b"), 1, peer="a", link=sender.send("a", "b", 1))
    with open_store(location, create=True) as store:
        store.add(sender.entries + receiver.entries)
        assert [trace.id for trace in gather(store, [store.trace(sender.id)]).traces] == [sender.id, receiver.id]


@given(st.lists(st.integers(-HOUR, HOUR), min_size=3, max_size=3), st.lists(st.permutations(range(3)), max_size=20))
def test_no_receive_comes_before_its_send_and_each_trace_keeps_its_order(skews, messages):
    scenes = [Scene(started=10 * HOUR + skew) for skew in skews]
    for sender, receiver, _ in messages:
        waiting = scenes[receiver].wait(str(receiver))
        scenes[receiver].finish(waiting, link=scenes[sender].send(str(sender), str(receiver), None))
    family, seen = family_of(*scenes), set()
    for one in (describe(family, happening) for happening in causal_order(family)):
        assert one.link is None or one.link in seen
        assert one.step == 1 or (one.trace, one.step - 1) in seen
        seen.add((one.trace, one.step))
    assert len(seen) == 2 * len(messages)


def test_links_that_form_a_circle_or_lead_nowhere_lose_no_step(tmp_path):
    one, other = Scene(), Scene()
    one.finish(one.wait("a"), link=f"{other.id}:1").finish(one.wait("a"), link="f" * 32 + ":oops")
    other.finish(other.wait("b"), link=f"{one.id}:1")
    with open_store(tmp_path, create=True) as store:
        store.add(one.entries + other.entries)
        family = gather(store, [store.trace(one.id)])
    assert (titles(family), family.absent) == (["receive"] * 3, ["f" * 32])


def test_a_trace_with_very_many_children_is_shown_with_some_and_says_so(tmp_path):
    parent = Scene()
    children = [Scene(link=parent.id) for _ in range(MOST_LINKED + 1)]
    with open_store(tmp_path, create=True) as store:
        store.add(entry for scene in (parent, *children) for entry in scene.entries)
        family, of_child = (gather(store, [store.trace(scene.id)]) for scene in (parent, children[0]))
    assert (len(family.traces), family.cut) == (MOST_LINKED + 1, True)
    assert (len(of_child.traces), of_child.cut) == (1, False)


def test_the_diagram_of_two_processes():
    assert drawn(family_of(*two_processes())) == [
        ("triage", "classify"),
        ("message", "triage", "billing", '{"order":"A-17"}'),
        ("billing", "refund"),
        ("message", "billing", "triage", '"refunded"'),
        ("triage", "close_ticket"),
    ]


def test_the_diagram_says_when_a_message_waited_and_when_an_end_is_missing():
    scene = Scene()
    first = scene.send("a", "b", 1)
    scene.send("a", "c", 2)
    scene.tool("busy", {}, None, agent="b").finish(scene.wait("b"), 1, peer="a", link=first).finish(scene.wait("b"), 3)
    family = family_of(scene)
    rows = diagram(family, causal_order(family)).rows
    assert [row.text for row in rows] == ["1", "2", "busy, receives #1", "3"]
    assert (rows[1].remark, rows[3].source) == ("no receive is recorded", "(outside)")


def test_an_agent_inside_a_tool_and_a_nested_run_are_calls_that_return():
    outer = Scene("lead")
    asking = outer.begin("tool", "research", {"topic": "tides"})
    outer.tool("search", {}, None, agent="researcher", parent=1).finish(asking, "found")
    writing = outer.begin("tool", "write", {})
    inner = Scene("writer", started=outer.time).tool("spell", {}, None).close()
    outer.time = inner.time
    outer.finish(writing, "draft", link=inner.id).tool("publish", {}, None)
    assert drawn(family_of(outer, inner)) == [
        ("call", "lead", "researcher", 'research(topic="tides")'),
        ("researcher", "search"),
        ("return", "researcher", "lead", '"found"'),
        ("call", "lead", "writer", "write()"),
        ("writer", "spell"),
        ("return", "writer", "lead", '"draft"'),
        ("lead", "publish"),
    ]


def test_the_timeline_has_a_row_for_each_lane_and_a_track_for_each_overlap():
    scene = Scene()
    outer = scene.begin("tool", "outer", {})
    for lane in ("main/b#0", "main/a#0", "main/b#0/c#0", "main"):
        scene.tool("inner", {}, None, lane=lane)
    scene.finish(outer).begin("tool", "killed", {})
    lanes = timeline(family_of(scene), 100).lanes
    assert [lane.name for lane in lanes] == ["main", "main/b#0", "main/b#0/c#0", "main/a#0"]
    assert [[(bar.title, bar.failed) for bar in track] for track in lanes[0].tracks] == [
        [("outer", False), ("killed", True)],
        [("inner", False)],
    ]
    assert (lanes[0].tracks[0][0].begin, lanes[0].tracks[0][0].end) == (0, 9_000_000)


def test_a_crowded_timeline_joins_bars_and_hides_no_failure():
    scene = Scene()
    for number in range(1000):
        scene.step("tool", "poll", "value", b"{}", b"{}", outcome="raised" if number == 555 else "returned")
    [[track]] = [lane.tracks for lane in timeline(family_of(scene), 20).lanes]
    assert len(track) <= 21
    assert sum(bar.count for bar in track) == 1000
    assert [bar.place[1] for bar in track if bar.failed] == [556]


def test_a_trace_whose_first_record_is_missing_has_empty_views():
    scene = Scene().tool("refund", {}, None)
    family = Family([read_trace(scene.id, scene.entries[1:])])
    assert (titles(family), drawn(family), timeline(family, 10).lanes) == ([], [], [])
