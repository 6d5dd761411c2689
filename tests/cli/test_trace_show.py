"""`pramana trace show` and `trace list`, in a pipe and at a terminal."""

import json
import os
import re
import subprocess
from contextlib import suppress

import pytest
from rich.cells import cell_len

from pramana_cli.commands.trace_show import VIEWS
from pramana_cli.views import search
from pramana_cli.views.family import Family
from pramana_cli.views.terminal.header import header_lines
from pramana_cli.views.terminal.screen import Screen
from pramana_exporter.store import Filter
from pramana_proto.chain import without_payload
from pramana_proto.trace import read_trace
from support.viewing import MARKUP, Scene, calls, family_of, marked_up, result, said, two_processes

STYLE = re.compile(r"\x1b\[[\d;]*m")
LONG = "a long 長い answer " * 40


def refund():
    scene = Scene().read("datetime.now", 1_800_000_000 * 10**9).read("secret", 1)
    asked = calls(("1", "refund", {"amount": 20}))
    scene.converse([said("user", "Refund me."), asked, result("1", "R-1"), said("assistant", LONG)])
    return (
        scene.add("note", name="network", detail="talked to example.com").add("gap", detail="too large").close("sent\n")
    )


def stored(project, *scenes):
    with project.store() as store:
        store.add(entry for scene in scenes for entry in scene.entries)
    return scenes[0]


def lines(family, view, screen):
    return [*header_lines(family, screen), *VIEWS[view](family, screen)]


def at_terminal(project, columns, *arguments, env=None):
    termios = pytest.importorskip("termios")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    with project.start("pramana", "trace", *arguments, env=env, stdout=theirs), open(ours, "rb", 0) as terminal:
        os.close(theirs)
        pieces = []
        with suppress(OSError):  # how Linux says that the other end has closed
            while piece := terminal.read(4096):
                pieces.append(piece)
    return b"".join(pieces).decode().replace("\r\n", "\n")


def test_a_pipe_gets_every_decision_whole_and_without_colour(project):
    scene = stored(project, refund())
    header, body = project.pramana("trace", "show", scene.id[:6], env={"TZ": "UTC"}).stdout.split("\n\n", 1)
    assert header.startswith(f"agent.py  incomplete\ntrace   {scene.id}\n")
    assert "chain   12 records checked; 1 gap" in header
    assert body.splitlines() == [
        "   clock datetime.now = 2027-01-15 08:00:00.000  at agent.py:7 in handle()",
        "   clock secret = placeholder 1: the secret itself is never recorded  at agent.py:7 in handle()",
        "#1 model chat gpt-4o  at agent.py:10 in handle(), 1.0 ms",
        "     in  user: Refund me.",
        "     out refund(amount=20)",
        "#2 tool refund  at agent.py:10 in handle(), 1.0 ms",
        "     in  amount=20",
        '     out "R-1"',
        "#3 model chat gpt-4o  at agent.py:10 in handle(), 1.0 ms",
        "     in  tool: R-1",
        f"     out {LONG.strip()}",
        "   note network",
        "     talked to example.com",
        "   gap",
        "     too large",
        "",
        "result  exit code 0",
        "printed sent",
    ]


def test_json_has_the_decisions_of_linked_traces_in_causal_order(project):
    triage, billing = two_processes(skew=-(10**12))
    stored(project, triage, billing)
    otel_id = family_of(triage).first.open.otel_trace_id
    shown = json.loads(project.pramana("trace", "show", f"00-{otel_id}-{'1' * 16}-01", "--json").stdout)
    assert (shown["id"], shown["status"], [one["id"] for one in shown["linked"]]) == (
        triage.id,
        "complete",
        [billing.id],
    )
    assert [one["agent"] for one in shown["decisions"]] == ["triage"] * 2 + ["billing"] * 3 + ["triage"] * 2
    received, refunded = shown["decisions"][2:4]
    assert received["link"] == {"trace": triage.id, "step": 2}
    assert (refunded["input"], refunded["output"]) == ({"order": "A-17", "amount": 20}, {"value": "R-1"})
    assert refunded["site"] == {"module": "agent", "function": "handle", "file": "agent.py", "line": 10}


def test_what_a_model_may_write_and_fast_json_libraries_refuse(project):
    deep = json.loads("[" * 400 + "]" * 400)
    stored(project, Scene().ask([said("user", "Pay.")], calls(("1", "pay", {"to": 10**30, "by": "\ud800", "x": deep}))))
    assert f'pay(to={10**30}, by="\\ud800", x=[[[' in project.pramana("trace", "show", "last").stdout
    [decision] = json.loads(project.pramana("trace", "show", "last", "--json").stdout)["decisions"]
    assert decision["output"]["tool_calls"] == [{"name": "pay", "arguments": {"to": 10**30, "by": "\ud800", "x": deep}}]


def test_an_unknown_ref_is_a_usage_error(project):
    stored(project, refund())
    assert "names no trace" in project.pramana("trace", "show", "nothing", expect=2).stderr


def test_a_terminal_gets_colour_unless_it_is_refused_and_lines_that_fit(project):
    stored(project, refund())
    coloured = at_terminal(project, 50, "show", "last")
    plain = at_terminal(project, 50, "show", "last", env={"NO_COLOR": "1"})
    assert coloured != plain == STYLE.sub("", coloured)
    assert max(map(cell_len, plain.splitlines())) == 50
    assert max(map(cell_len, STYLE.sub("", at_terminal(project, 50, "list")).splitlines())) <= 50


def test_a_reader_that_stops_early_sees_no_traceback(project):
    stored(project, Scene().tool("read", {}, "x" * 1_000_000))
    with project.start("pramana", "trace", "show", "last", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"agent.py  open\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("width", [30, 47, 80, 200])
def test_no_line_is_wider_than_the_terminal(view, width):
    for family in (family_of(refund()), family_of(*two_processes()), family_of(marked_up())):
        for full in (False, True):
            assert max(map(cell_len, lines(family, view, Screen(width, full=full)))) <= width


def test_full_wraps_what_is_otherwise_cut():
    family = family_of(refund())
    cut, whole = ("".join(lines(family, "decisions", Screen(60, full=full))) for full in (False, True))
    assert cut.count("answer") < whole.count("answer") == 40


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("screen", [Screen(), Screen(500, colour=True)])
def test_escapes_and_markup_stay_text(view, screen):
    shown = lines(family_of(marked_up()), view, screen)
    text = STYLE.sub("", "".join(shown))
    assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", text)
    assert MARKUP.partition("\x1b")[0] + "\\x1b[31m" in text


def test_the_conversation_timeline_and_diagram():
    def body(family, view, width):
        return list(VIEWS[view](family, Screen(width)))

    assert body(family_of(refund()), "conversation", 60)[:7] == [
        "conversation 1  agent.py, gpt-4o",
        "user  #1",
        "  Refund me.",
        "call refund  #2",
        "  amount=20",
        "  -> R-1",
        "assistant  #3",
    ]
    triage, billing = two_processes()
    other = billing.id[:8]
    assert body(family_of(triage, billing), "timeline", 42)[:3] == [
        "              0                     7.0 ms",
        "main          ▒▒▒▒····░░░░····░░░░····▒▒▒▒",
        f"{other} main ····░░░░····▒▒▒▒····░░░░····",
    ]
    assert body(family_of(triage, billing), "agents", 48) == [
        "triage                  billing",
        "● #1 classify",
        '│ #2 {"order":"A-17"}',
        "├──────────────────────▶│",
        f"│                       ● {other}#2 refund",
        f'│ {other}#3 "refunded"',
        "│◀──────────────────────┤",
        "● #4 close_ticket",
    ]
    assert body(family_of(triage, billing), "agents", 30)[1].startswith("#2 triage -> billing: {")


@pytest.mark.parametrize("view", VIEWS)
def test_erased_and_altered_traces_say_so_and_show_no_content(view):
    scene = refund()
    erased = "\n".join(lines(Family([read_trace(scene.id, map(without_payload, scene.entries))]), view, Screen()))
    assert "10 payloads erased" in erased
    assert "Refund me" not in erased
    altered = [entry.replace(b'"amount":20}', b'"amount":99}') for entry in scene.entries]
    broken = "\n".join(lines(Family([read_trace(scene.id, altered)]), view, Screen()))
    assert "broken: record 5 has a payload that does not match its digest" in broken
    assert "amount=99" not in broken


def test_a_terminal_gets_the_newest_traces_and_a_pipe_all(project):
    stored(project, *(Scene(f"run {number}", started=10**18 + number).close() for number in range(102)))
    shown = at_terminal(project, 100, "list").splitlines()
    assert (len(shown), shown[1].endswith("run 101"), shown[-1].endswith("run 2")) == (101, True, True)
    assert len(at_terminal(project, 100, "list", "--limit", "101").splitlines()) == 102
    assert len(project.pramana("trace", "list").stdout.splitlines()) == 103


@pytest.mark.parametrize("limit", [None, 3, 6, 7])
def test_a_list_in_batches_has_each_trace_once_also_where_many_start_together(project, monkeypatch, limit):
    stored(project, *(Scene(started=10**18 + when).close() for when in (1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 5)))
    monkeypatch.setattr(search, "_AT_ONCE", 3)
    with project.store() as store:
        batches = list(search.in_batches(store, Filter(limit=limit)))
        assert [one for batch in batches for one in batch] == store.find(Filter(limit=limit))
    assert max(map(len, batches)) == 3


def test_a_list_as_json_is_ascii(project):
    assert project.traces() == []
    stored(project, Scene("é \x9b31m 😀").close())
    printed = project.pramana("trace", "list", "--json").stdout
    assert printed.isascii() and json.loads(printed)[0]["name"] == "é \x9b31m 😀"
