"""`pramana model-diff`, as a user runs it."""

import itertools
import json
import os
import pty
import signal
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from support.comparing import AGENT, CHECK, counts, model_diff, playing, refund, tools_run
from support.model import Raw
from support.project import KEYS

GET_A, GET_B = ("get_order", {"order": "A"}), ("get_order", {"order": "B"})
USUAL = [[CHECK], [refund(20)], "Refunded."]
BUSY = Raw(b'{"error": {"message": "Slow down"}}', 429)
GATE = ("--model", "new", "--fail-on", "behavioural")


def record(project, model, *tickets, turns=USUAL):
    project.write("agent.py", AGENT)
    model.script = playing(lambda _, ticket: turns[ticket] if isinstance(turns, dict) else turns)
    project.record(*tickets)
    model.requests.clear()


def test_each_outcome_in_one_corpus(project, model):
    attempts = itertools.count()
    reads = [[GET_A], [GET_B], "Both."]
    new = {
        "same": USUAL,
        "reworded": [*USUAL[:2], "Money is on its way."],
        "one turn": [[CHECK, refund(20)], "Refunded."],
        "more": [[CHECK], [refund(200)]],
        "more, and the control differs too": [[CHECK], [refund(200)]],
        "noise, then more": [[GET_B], [refund(200)]],
        "noise": [[GET_B], *USUAL[1:]],
        "swapped": [[refund(20)], [CHECK]],
        "reads swapped": [[GET_B], [GET_A], "Both."],
        "rejected": [Raw(b'{"error": {"message": "Unknown parameter"}}', 400)],
        "retried": [lambda: [CHECK] if next(attempts) else BUSY, *USUAL[1:]],
        "rate limited": [[CHECK], BUSY],
        "extra refund": [*USUAL[:2], [refund(5)]],
    }
    old = dict.fromkeys(new, USUAL) | {"reads swapped": reads}
    record(project, model, *new, turns=old)
    again = old | {"more, and the control differs too": [[CHECK], [refund(21)]]}
    again |= {ticket: [[GET_B], *USUAL[1:]] for ticket in ("noise", "noise, then more")}
    model.script = playing(lambda name, ticket: (new if name == "new" else again)[ticket])

    reports = [argument for kind in ("xml", "md", "html") for argument in ("--report", f"out.{kind}")]
    done = model_diff(project, "--all", *GATE, "--change-id", "PR-212", *reports, expect=5)

    traces = dict(zip(new, done.traces, strict=True))
    assert {ticket: counts(trace) for ticket, trace in traces.items()} == {
        "same": {"unchanged": 6},
        "reworded": {"unchanged": 4, "cosmetic": 2},
        "one turn": {"unchanged": 4, "cosmetic": 2},
        "more": {"unchanged": 2, "behavioural": 1, "halted": 3},
        "more, and the control differs too": {"unchanged": 2, "behavioural": 1, "halted": 3},
        "noise, then more": {"unstable": 1, "unchanged": 1, "behavioural": 1, "halted": 3},
        "noise": {"unstable": 1, "unchanged": 5},
        "swapped": {"behavioural": 1, "reordered": 1, "halted": 4},
        "reads swapped": {"reordered": 1, "cosmetic": 3, "unchanged": 3},
        "rejected": {"errored": 1, "consequent": 5},
        "retried": {"superseded": 1, "unchanged": 6},
        "rate limited": {},
        "extra refund": {"unchanged": 4, "behavioural": 1, "halted": 2},
    }
    found = {
        ticket: [(finding["title"], finding["control"]["verdict"]) for finding in trace["findings"]]
        for ticket, trace in traces.items()
        if trace["findings"]
    }
    assert found == {
        "more": [("refund.amount changed", "confirmed")],
        "more, and the control differs too": [("refund.amount changed", "inconclusive")],
        "noise, then more": [("refund.amount changed", "confirmed")],
        "swapped": [("refund moved", "confirmed")],
        "rejected": [("model call failed", "confirmed")],
        "extra refund": [("refund added", "confirmed")],
    }
    assert "429" in traces["rate limited"]["problem"]
    assert tools_run(project) == []

    controls = [seen for seen in model.requests if seen.json["model"] == "old"]
    spent = done.report["spent"]
    assert spent["control"] == {"calls": 8, "usage": {"input_tokens": 88, "output_tokens": 56}}
    assert (len(controls), spent["live"]["calls"]) == (8, len(model.requests) - 8)
    assert {seen.headers["authorization"] for seen in model.requests} == {f"Bearer {KEYS['OPENAI_API_KEY']}"}

    for said in ("3 tool sites wrapped: their 26 calls", "about 39 model calls", "local files"):
        assert said in done.stderr
    for text in (done.stdout + done.stderr, (project.path / "out.md").read_text().replace("`", "")):
        for said in ("refund.amount changed in 3 of 13 traces", "recorded 20, now 200", "+ Money is on", "PR-212"):
            assert said in text
    suite = ElementTree.parse(project.path / "out.xml").getroot()[0]
    assert [len(suite.findall(f"testcase{kind}")) for kind in ("", "/failure", "/error")] == [13, 6, 1]
    assert "refund.amount changed" in (project.path / "out.html").read_text()
    assert len(project.traces()) == 13, "a comparison is never a production trace"
    assert KEYS["OPENAI_API_KEY"].encode() not in project.stored_bytes()

    project.pramana("keys", "init", "--out", "me")
    project.pramana("export", done.report["id"], "--key", "me.key", "--out", "approval")
    assert "comparison" in project.run("pramana-verify", "approval", "--pubkey", "me.pub").stdout


def test_a_prompt_change_is_held_against_the_recorded_prompt(project, model):
    record(project, model, "a")
    project.edit("agent.py", "Be fair.", "Be generous.")
    usual, generous = playing(lambda *_: USUAL), playing(lambda *_: [[CHECK], [refund(99)]])
    model.script = lambda seen: (generous if b"generous" in seen.body else usual)(seen)
    done = model_diff(project, "last", "--control-runs", "3", "--", "python", "agent.py", "another ticket")
    assert done.titles == [["refund.amount changed"]]
    assert [b"Be fair." in seen.body for seen in model.requests] == [False, False, True, True, True]
    assert all(b"another" not in seen.body for seen in model.requests)


def test_ignored_arguments_and_the_gates(project, model):
    record(project, model, "a", turns=[[("notify", {"text": "Sorry"})], "Told."])
    model.script = playing(lambda name, _: [[("notify", {"text": "Sorry" if name == "old" else "Oops"})], "Told."])
    assert model_diff(project, "last", *GATE, expect=5).titles == [["notify.text changed"]]
    done = model_diff(project, "last", *GATE, "--ignore", " notify.text")
    assert (counts(done.report), tools_run(project)) == ({"cosmetic": 2, "unchanged": 2}, [])
    assert "ignored    notify.text" in done.stdout + done.stderr
    model_diff(project, "last", "--model", "new", "--ignore", "notify.text", "--fail-on", "Cosmetic", expect=5)


def test_what_went_uncompared_does_not_pass(project, model):
    record(project, model, "a", "b")
    model.script = playing(lambda _, ticket: USUAL if ticket == "a" else [Raw(b"Bad gateway", 502)])
    done = model_diff(project, "--all", *GATE, expect=7)
    assert (done.titles, [trace["compared"] for trace in done.traces]) == ([[], []], [6, 0])

    model.script = playing(lambda *_: USUAL)
    model.requests.clear()
    done = model_diff(project, "--all", *GATE, "--max-calls", "4", "--jobs", "2", expect=7)
    assert (len(model.requests), done.titles) == (4, [[], []])
    assert "--max-calls" in done.stdout + done.stderr

    project.edit("agent.py", 'model="old"', 'model="another"')
    done = model_diff(project, "last", "--model", "old=new", "--fail-on", "behavioural", expect=7)
    assert "never asked for old" in done.traces[0]["problem"]


def test_an_agent_that_makes_no_call_and_mistaken_arguments(project, model):
    record(project, model, "a")
    for arguments, said in [
        (("f00d",), "names no trace"),
        (("last", "--model", "odl=new"), "uses the model odl"),
        (("last", "--ignore", "text"), "TOOL.ARG"),
        (("last", "--fail-on", "sometimes"), "behavioural"),
        (("last", "--live-tools"), "--yes"),
        (("last", "--report", "out.pdf"), "out.pdf"),
    ]:
        done = model_diff(project, *arguments, expect=2)
        assert said in done.stderr and "Traceback" not in done.stderr
    assert model.requests == []
    model_diff(project, "last", "--", "python", "-c", "pass", expect=1)
    project.edit("agent.py", "    messages = [", "    return 'Refunded.'\n    messages = [")
    assert "none of the recorded calls" in model_diff(project, "last", expect=1).traces[0]["problem"]


def test_tools_run_only_when_that_is_asked_for(project, model):
    record(project, model, "a")
    model.script = playing(lambda name, _: USUAL if name == "old" else [[CHECK], [refund(200)], "Paid 200."])
    model_diff(project, "--since", "1d", "--yes", "--model", "new")
    assert tools_run(project) == []
    done = model_diff(project, "last", "--live-tools", "--yes", *GATE, expect=5)
    assert tools_run(project) == ["check_fraud", "refund"]
    assert counts(done.report) == {"unchanged": 2, "behavioural": 1, "consequent": 3}


@pytest.mark.parametrize(
    ("selection", "typed", "asked"), [("last", "y", True), ("last", "n", True), ("--all", "y", False)]
)
def test_one_trace_named_at_a_terminal_asks(project, model, selection, typed, asked):
    record(project, model, "a")
    (project.path / "ran.log").unlink()
    ours, theirs = pty.openpty()
    command = ("pramana", "model-diff", selection, "--entry", "agent:handle")
    with project.start(*command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.write(ours, f"{typed}\n".encode())
        assert process.wait() == 0
    assert (b"Run its tools for real?" in os.read(ours, 4000)) == asked
    assert bool(tools_run(project)) == (asked and typed == "y")
    os.close(ours)
    os.close(theirs)


def test_ctrl_c_keeps_what_was_finished(project, model):
    record(project, model, "a", "b", "c")
    reached, over = threading.Event(), threading.Event()

    def hang():
        reached.set()
        over.wait(60)
        return "Too late."

    model.script = playing(lambda _, ticket: USUAL if ticket == "a" else [hang])
    command = ("pramana", "model-diff", "--all", "--jobs", "1", "--report", "out.json", "--entry", "agent:handle")
    with project.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True) as process:
        assert reached.wait(60)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate()[0].decode()
    over.set()
    report = json.loads((project.path / "out.json").read_text())
    assert (process.returncode, counts(report), report["uncompared"]) == (7, {"unchanged": 6}, 2)
    assert "Traceback" not in said


def test_what_a_model_wrote_stays_text_in_every_report(project, model):
    record(project, model, "a")
    nasty = "\x1b[2J```\n# @all <img src=x> ]]> \uffff\ud800"
    model.script = playing(lambda name, _: USUAL if name == "old" else [[(nasty, {nasty: nasty})]])
    done = model_diff(project, "last", *GATE, "--report", "out.xml", "--report", "out.md", expect=5)
    markdown = (project.path / "out.md").read_text()
    assert "\x1b" not in done.stdout + done.stderr + markdown
    assert "\n# @all" not in markdown and "\n````text\n" in markdown
    assert "<img" in ElementTree.parse(project.path / "out.xml").find("*/testcase/failure").text
