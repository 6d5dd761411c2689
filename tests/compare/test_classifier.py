import contextlib
import json
from dataclasses import dataclass
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.model import Raw, Say
from support.simulation import compare, loop

CHECK, NOTIFY = ("check_fraud", {"order": "A"}), ("notify", {"text": "Sorry"})
GET_A, GET_B = ("get_order", {"id": "A"}), ("get_order", {"id": "B"})
BUSY = Raw(b'{"error": {"message": "Slow down"}}', 429)
BAD = Raw(b'{"error": {"message": "No such parameter"}}', 400)
everywhere = pytest.mark.parametrize("shape", [{}, {"tasks": True}, {"wrapped": False}], ids=str)


def refund(amount):
    return "refund", {"order": "A", "amount": amount}


def ending(reason, **message):
    return Raw(json.dumps({"choices": [{"message": message, "finish_reason": reason}]}).encode())


def counts(compared):
    return {outcome: count for outcome, count in compared.counts.items() if count}


def found(compared):
    return [(finding.outcome, finding.title) for finding in compared.findings]


def calling(*calls, result=None, catch=()):
    def agent(world):
        for call in calls:
            with contextlib.suppress(catch):
                world.tool(*call)
        return result

    return agent


def test_a_changed_argument_is_one_finding_with_the_rest_folded_under_it():
    compared = compare([[CHECK], [refund(20)], "Done"], [[CHECK], [refund(200)], "Done"])
    [finding], [change] = compared.findings, compared.findings[0].step.changes
    assert (change.title, change.old, change.new) == ("refund.amount changed", 20, 200)
    assert counts(compared) == {"unchanged": 2, "behavioural": 1, "halted": 3}
    assert [step.name for step in finding.consequences] == ["refund", "chat", "result"]
    assert finding.control.verdict == "confirmed"


def test_with_live_tools_what_follows_is_consequent():
    compared = compare([[refund(20)], "Paid 20"], [[refund(200)], "Paid 200"], live_tools=True)
    assert counts(compared) == {"behavioural": 1, "consequent": 3}
    assert len(compared.findings[0].consequences) == 3


@everywhere
@pytest.mark.parametrize(
    ("old", "new", "title"),
    [
        ([[refund(20)]], ["No."], "refund missing"),
        (["No."], [[refund(20)]], "refund added"),
        ([[CHECK]], [[refund(20)]], "refund added, check_fraud missing"),
        ([[CHECK], [refund(20)]], [[refund(20)], [CHECK]], "refund moved"),
        ([[CHECK], [refund(20)]], [[refund(20), CHECK]], "refund moved"),
        ([[CHECK, refund(20)]], [[CHECK]], "refund missing"),
        ([[CHECK], [refund(20)]], [[CHECK, refund(21)]], "refund.amount changed"),
        ([[refund(20)]], [[refund(20), refund(20)]], "refund added"),
        ([[refund(1)]], [[refund(True)]], "refund.amount changed"),
        ([[refund(2**70)]], [[refund(2**70 + 1)]], "refund.amount changed"),
        (['{"ok": "yes"}'], ['{"ok": "no"}'], "output.ok changed"),
        (['{"ok": true}'], ["Sure!"], "output missing"),
        (['<think>{"a": 1}</think>\n{"ok": "yes"}'], ['<think>Hm</think>{"ok": "no"}'], "output.ok changed"),
        (['Sure: {"ok": "yes"}.'], ['Here:\n```json\n{"ok": "no"}\n```\nUse {it}.'], "output.ok changed"),
        (["True"], ["false."], "output changed"),
        (["Hello"], [" "], "reply missing"),
        (["Hello"], [ending("length", content="Hel")], "the end of the reply changed"),
        (["Hello"], [ending("stop", refusal="No")], "refusal added"),
    ],
)
def test_regressions(shape, old, new, title):
    assert found(compare(old, new, old=loop(**shape))) == [("behavioural", title)]


@everywhere
@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ([[CHECK], [refund(20)]], [[CHECK, refund(20)]], "cosmetic"),
        ([[CHECK, refund(20)], [NOTIFY]], [[CHECK], [refund(20), NOTIFY]], "cosmetic"),
        ([[CHECK, refund(20)]], [[CHECK], [refund(20)]], "cosmetic"),
        ([[CHECK, NOTIFY]], [[NOTIFY, CHECK]], "reordered"),
        ([[refund(20)], "Done"], [Say("One moment", [refund(20)]), "All done"], "cosmetic"),
        ([[refund(20)]], [[("refund", {"amount": 20.0, "order": "A"})]], "unchanged"),
        (['{"a": 1, "b": 2}'], ['```json\n{"b":2,"a":1}\n```'], "unchanged"),
        (['<think>{"a": 1}</think>{"ok": true}'], ['<think>{"a": 2}</think>{"ok": true}'], "cosmetic"),
        (["true"], ["That is true."], "cosmetic"),
    ],
)
def test_harmless_changes(shape, old, new, outcome):
    compared = compare(old, new, old=loop(**shape), control=pytest.fail)
    assert not compared.findings
    assert set(counts(compared)) | {"unchanged"} == {outcome, "unchanged"}


@pytest.mark.parametrize("tasks", [False, True])
def test_read_only_tools_may_swap_but_not_pass_a_write(tasks):
    agent = loop(tasks=tasks)
    swapped = compare([[GET_A], [GET_B], [refund(20)]], [[GET_B], [GET_A], [refund(20)]], old=agent)
    assert (swapped.findings, swapped.counts["reordered"], swapped.counts["halted"]) == ((), 1, 0)
    passed = compare([[GET_A], [refund(20)]], [[refund(20)], [GET_A]], old=agent)
    assert (found(passed), passed.counts["reordered"]) == ([("behavioural", "refund moved")], 1)
    assert passed.counts["halted"] == 4


def test_a_refund_before_the_customer_agrees_is_no_mere_spread():
    agent = loop("Refund me", "Yes")
    compared = compare([[GET_A], "Sure?", [refund(20)], "Done"], [[GET_A], [refund(20)], "Done", "Bye"], old=agent)
    assert found(compared) == [("behavioural", "refund added")]


def test_a_turn_of_thinking_aloud_is_cosmetic():
    def agent(world):
        messages = [{"role": "user", "content": "Go"}]
        while (answer := world.ask(messages)).text != "DONE":
            messages.append({"role": "assistant", "content": answer.text})
            for call in answer.tool_calls:
                world.tool(call.name, call.arguments)

    short, long = [[CHECK], [refund(20)], "DONE"], [[CHECK], "Hmm", [refund(20)], "DONE"]
    for old, new in ((short, long), (long, short)):
        assert counts(compare(old, new, old=agent)).keys() == {"cosmetic", "unchanged"}


@everywhere
def test_noise_does_not_hide_a_later_regression(shape):
    old, new = [[GET_A], [CHECK], [refund(20)]], [[GET_B], [CHECK], [refund(200)]]
    compared = compare(old, new, old=loop(**shape), control=lambda step: new[0] if step == 1 else old[2])
    assert [finding.title for finding in compared.noise] == ["get_order.id changed"]
    assert (found(compared), compared.counts["unstable"]) == ([("behavioural", "refund.amount changed")], 1)


@pytest.mark.parametrize(
    ("new", "control", "verdict"),
    [([refund(200)], [refund(21)], "inconclusive"), ([refund(200)], BUSY, "not run"), (BAD, BAD, "not run")],
)
def test_a_finding_stands_unless_the_control_makes_the_very_same_change(new, control, verdict):
    [finding] = compare([[refund(20)]], [new], control=lambda _: control).findings
    assert finding.control.verdict == verdict


def test_a_control_that_only_puts_a_call_off_does_not_excuse_dropping_it():
    [finding] = compare([[CHECK, refund(20)]], [[CHECK], "No."], control=lambda _: [CHECK]).findings
    assert (finding.title, finding.control.verdict) == ("refund missing", "inconclusive")


def test_ignored_arguments_are_prose_and_the_others_still_count():
    old = [[("notify", {"to": [{"name": "A", "note": "x"}], "text": "Hi"})]]
    new = [[("notify", {"to": [{"name": "A", "note": "y"}], "text": "Hello"})]]
    compared = compare(old, new, ignore=["notify.text", "*.to.note"])
    assert counts(compared) == {"cosmetic": 2, "unchanged": 2}
    assert {(prose.subject, prose.new) for prose in compared.prose} == {
        ("notify.to[0].note", "y"),
        ("notify.text", "Hello"),
    }
    assert found(compare(old, new, ignore=["notify.text", "other.to"])) == [
        ("behavioural", "notify.to[0].note changed")
    ]


@pytest.mark.parametrize("live_tools", [False, True])
@pytest.mark.parametrize("catch", [(), Exception])
def test_a_loop_is_not_a_retry(live_tools, catch):
    old, new = (calling(refund(first), refund(20), refund(20), catch=catch) for first in (20, 2000))
    [finding] = compare(old=old, new=new, live_tools=live_tools).findings
    assert (finding.outcome, finding.step.live) == ("behavioural" if live_tools else "halted", 1)
    assert (finding.step.changes[0].old, finding.step.changes[0].new) == (20, 2000)
    assert finding.control.verdict == "not run"


@pytest.mark.parametrize("live_tools", [False, True])
def test_code_that_swaps_two_tools(live_tools):
    compared = compare(old=calling(CHECK, refund(20)), new=calling(refund(20), CHECK), live_tools=live_tools)
    assert found(compared) == [("reordered", "refund moved")]
    assert counts(compared) == {"reordered": 1, "unchanged" if live_tools else "halted": 2}


def test_a_swap_is_found_when_each_tool_has_a_thread_to_itself():
    def in_threads(*calls):
        def agent(world):
            for call in calls:
                with world.within(f"{call[0]}#0"):
                    world.tool(*call)

        return agent

    compared = compare(old=in_threads(CHECK, refund(20)), new=in_threads(refund(20), CHECK))
    assert found(compared) == [("reordered", "refund moved")]


def test_dropping_the_first_of_two_equal_reads():
    old, new = calling(GET_A, refund(20), GET_A), calling(refund(20), GET_A)
    [finding] = compare(old=old, new=new, live_tools=True).findings
    assert (finding.title, finding.step.recorded) == ("get_order missing", 1)
    assert found(compare(old=old, new=new)) == [("reordered", "refund moved")]


def patient(world):
    for _ in range(3):
        with contextlib.suppress(ConnectionError):
            return loop()(world)
    world.tool("page_the_on_call")


def test_retries_are_superseded_and_outages_are_no_findings():
    assert counts(compare([BUSY, "Hi"], [BUSY, BUSY, "Hi"], old=patient)) == {"superseded": 2, "unchanged": 2}
    compared = compare(["Hi"], [BUSY] * 3, old=patient)
    assert (compared.findings, compared.problem) == ((), "the provider failed: HTTP 429: Slow down")
    assert found(compare([BUSY, [refund(20)]], [BUSY, [refund(21)]], old=patient)) == [
        ("behavioural", "refund.amount changed")
    ]
    recorded_outage = compare([BUSY] * 3, ["Hi"], old=patient)
    assert not recorded_outage.findings and "during the recording" in recorded_outage.problem


def test_errors_that_come_and_go():
    assert found(compare(["Hi"], [BAD])) == [("errored", "model call failed")]
    assert found(compare([BAD], ["Hi"])) == [("behavioural", "model call no longer fails")]
    assert counts(compare([BAD], [BAD])) == {"unchanged": 2}
    assert found(compare(old=calling(CHECK), new=lambda world: world.tool(*CHECK) / 0)) == [
        ("errored", "result failed")
    ]


@dataclass
class Approved:
    why: str


@dataclass
class Denied:
    why: str


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ({"text": "Paid", "amount": 20}, {"text": "Done", "amount": 20}, "cosmetic"),
        ({"text": "Paid", "amount": 20}, {"text": "Paid", "amount": 21}, "behavioural"),
        (Decimal("20"), Decimal("200"), "behavioural"),
        (Decimal("20"), Decimal("20.00"), "unchanged"),
        (Approved("fine"), Denied("fine"), "behavioural"),
        (b'{"amount": 20}', b'{"amount": 200}', "behavioural"),
        ("Paid", None, "behavioural"),
        ({"text": "a", "usage": {"total_tokens": 5}}, {"text": "a", "usage": {"total_tokens": 9}}, "unchanged"),
        ({"usage": 5}, {"usage": 9}, "behavioural"),
    ],
)
def test_results(old, new, outcome):
    assert compare(old=calling(result=old), new=calling(result=new)).steps[-1].outcome == outcome


def test_a_sub_agent_that_is_no_longer_called():
    def team(*names):
        def agent(world):
            for name in names:
                with world.within(agent=name):
                    world.ask([{"role": "user", "content": "Look at this"}])

        return agent

    [finding] = compare(old=team("triage", "review"), new=team("triage")).findings
    assert (finding.title, finding.step.agent) == ("model call missing", "review")


@pytest.mark.parametrize(
    ("old", "new", "titles"),
    [
        ("Please look", "Look", []),
        ({"note": "Please look", "order": "A"}, {"note": "Have a look", "order": "A"}, []),
        ({"verdict": "approve"}, {"verdict": "deny"}, ["message to billing.verdict changed"]),
    ],
)
def test_messages(old, new, titles):
    def sending(payload):
        return lambda world: world.tool("send", {"payload": payload}, kind="message", peer="billing")

    compared = compare(old=sending(old), new=sending(new))
    assert [finding.title for finding in compared.findings] == titles
    assert titles or compared.counts["cosmetic"] == 1


def test_lanes_have_their_own_roots_unless_a_message_joins_them():
    def team(amounts, talk):
        def agent(world):
            for turn in range(2):
                for lane, amount in enumerate(amounts):
                    with world.within(f"worker#{lane}"):
                        if turn == 0:
                            world.tool("get_ready", {"lane": lane})
                        elif lane == 0:
                            world.tool(*refund(amount))
                            sent = talk and world.tool("send", kind="message", enter=True)
                        else:
                            talk and world.tool("receive", kind="message", enter=True, link=f":{sent}")
                            world.tool(*refund(amount))

        return agent

    for talk, roots in ((False, 2), (True, 1)):
        assert len(compare(old=team([1, 2], talk), new=team([10, 20], talk), live_tools=True).findings) == roots


def test_a_tool_call_id_that_reaches_a_tool_is_not_a_change():
    def agent(world):
        [call] = world.ask([{"role": "user", "content": "Go"}]).tool_calls
        world.tool(call.name, call.arguments | {"tool_call_id": call.id})
        return call.id

    assert counts(compare([[refund(20)]], old=agent)) == {"unchanged": 3}


calls = st.tuples(st.sampled_from(["refund", "notify", "get_order"]), st.fixed_dictionaries({"n": st.integers(0, 2)}))
replies = st.lists(st.lists(calls, min_size=1, max_size=3) | st.sampled_from(["Yes", "No", '{"a": 1}']), max_size=6)
agents = st.builds(
    lambda requests, **shape: loop(*requests, **shape),
    st.lists(st.sampled_from(["Hello", "Yes"]), min_size=1, max_size=3),
    tasks=st.booleans(),
    wrapped=st.booleans(),
)


@st.composite
def edited(draw, sequences, items):
    """A sequence and a near copy, since two unrelated ones differ at once."""
    old = draw(sequences)
    at = draw(st.integers(0, len(old)))
    return old, old[:at] + draw(items)[: draw(st.integers(0, 2))] + old[at + draw(st.integers(0, 2)) :]


def requested(agent, script):
    asked = []

    def listening(world):
        ask = world.ask
        world.ask = lambda messages: asked.append(ask(messages)) or asked[-1]
        agent(world)

    compare(script, old=listening, new=lambda _: None)
    return sorted(json.dumps([call.name, call.arguments]) for answer in asked for call in answer.tool_calls)


@settings(max_examples=100)
@given(agents, replies, st.booleans())
def test_a_trace_against_itself_is_all_unchanged(agent, script, live_tools):
    assert counts(compare(script, old=agent, live_tools=live_tools, control=pytest.fail)).keys() == {"unchanged"}


@settings(max_examples=400)
@given(agents, edited(replies, replies), st.booleans())
def test_no_change_to_the_calls_that_a_model_asks_for_passes(agent, scripts, live_tools):
    compared = compare(*scripts, old=agent, live_tools=live_tools)
    assert compared.findings or requested(agent, scripts[0]) == requested(agent, scripts[1])


@settings(max_examples=200)
@given(agents, edited(replies, replies), replies)
def test_only_the_very_same_change_is_noise(agent, scripts, others):
    given_by_control = []

    def control(step):
        given_by_control.append(others[step % len(others)] if others else "Yes")
        return given_by_control[-1]

    compared = compare(*scripts, old=agent, control=control)
    assert compared.findings or compared.noise or requested(agent, scripts[0]) == requested(agent, scripts[1])
    live_steps = [step.live for step in compared.steps if step.kind == "model" and step.live]
    for noise in compared.noise:
        said = [*scripts[1], *["That is all."] * 20][live_steps.index(noise.step.live)]
        assert decision(said) in map(decision, given_by_control)


def decision(said):
    return sorted(map(json.dumps, said)) if isinstance(said, list) else said.startswith("{") and said


@settings(max_examples=300)
@given(edited(st.lists(calls, max_size=6), st.lists(calls)), st.booleans())
def test_no_change_to_the_calls_that_code_makes_passes(both, live_tools):
    old, new = both
    compared = compare(old=calling(*old), new=calling(*new), live_tools=live_tools)
    assert bool(compared.findings) == (normal(old) != normal(new))


def normal(sequence):
    """Reads between two writes may come in any order."""
    stretches = [[]]
    for call in sequence:
        if call[0].startswith("get"):
            stretches[-1] = sorted([*stretches[-1], json.dumps(call)])
        else:
            stretches += [call, []]
    return stretches


@settings(max_examples=150)
@given(st.lists(calls, min_size=1, max_size=6), st.data(), st.booleans(), st.booleans())
def test_any_spread_of_the_same_calls_is_no_finding(sequence, data, tasks, wrapped):
    def spread():
        turns = [[]]
        for call in sequence:
            turns += [[]] * (bool(turns[-1]) and data.draw(st.booleans()))
            turns[-1] = [*turns[-1], call]
        return turns

    compared = compare(spread(), spread(), old=loop(tasks=tasks, wrapped=wrapped), control=pytest.fail)
    assert counts(compared).keys() <= {"cosmetic", "unchanged"}
