import json
import shutil

import pytest

from pramana_exporter.store import open_store
from pramana_exporter.store.baselines import Baselines
from pramana_proto.errors import DamagedError, UsageError
from pramana_replayer import baselines
from pramana_replayer.traces import baseline_file
from pramana_replayer.traces.refs import resolve
from support.traces import TraceBuilder, refunds

AGENT = """
import sys, pramana

@pramana.tool
def refund(order, amount):
    with open("ran.log", "a") as log:
        log.write(f"{order} {amount}\\n")

@pramana.run
def handle(order):
    refund(order, 20)

if __name__ == "__main__":
    for order in sys.argv[1:]:
        handle(order)
"""


def ran(project):
    log = project.path / "ran.log"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return lines


def history(project, name):
    return [v["traces"] for v in json.loads(project.pramana("baseline", "get", name, "--history", "--json").stdout)]


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / ".pramana", create=True) as opened:
        yield opened


def add(store, builder):
    store.add(builder.entries)
    return resolve(store, builder.id)


def test_a_name_keeps_its_history_on_either_store(location):
    with open_store(location, create=True) as store:
        named = Baselines(store)
        named.move("checkout", ["b", "a"], ["child"])
        named.move("other", ["c"])
        assert named.move("checkout", ["b", "a"]).version == 1
        named.move("checkout", ["d"])
        assert [(v.version, v.traces) for v in named.history("checkout")] == [(1, ("b", "a")), (2, ("d",))]
        assert [(v.name, v.traces) for v in named.all()] == [("checkout", ("d",)), ("other", ("c",))]
        assert named.current("checkout").traces == ("d",)
        assert named.current("none") is None


def test_a_name_is_a_ref_however_it_is_typed_and_wins_over_a_prefix(store):
    add(store, refunds(trace_id="cafe" * 8))
    [wanted] = add(store, refunds())
    for name, typed in (("Café  Flow ", " CAFE\u0301 flow"), ("cafe", "Cafe")):
        baselines.move(baselines.checked(name), [wanted], store)
        assert [selected.id for selected in resolve(store, typed)] == [wanted.id]


@pytest.mark.parametrize("name", ["last", "", "-x", "a" * 32, "x" * 101, "a\x1b[2J", "a;b"])
def test_some_words_cannot_be_names(name):
    with pytest.raises(UsageError, match="cannot be a baseline's name"):
        baselines.checked(name)


@pytest.mark.parametrize("name", ["checkout", "checkout.baseline"])
def test_a_trace_that_could_never_replay_moves_nothing(store, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    good = add(store, refunds())
    baselines.move(name, good, store)
    with pytest.raises(UsageError, match="has no end"):
        baselines.move(name, add(store, refunds()) + add(store, TraceBuilder().tool("refund", {}, 1)), store)
    assert [selected.id for selected in resolve(store, name)] == [good[0].id]
    assert {path.name for path in tmp_path.iterdir()} <= {".pramana", name}


def test_a_file_that_was_changed_is_refused_and_another_file_is_not_overwritten(store, tmp_path):
    file, other = tmp_path / "bäse line.baseline", tmp_path / "agent.py"
    baselines.move(str(file), chosen := add(store, refunds()), store)
    data = file.read_bytes()
    for damaged in (data[:-40], data[:-60] + bytes([data[-60] ^ 1]) + data[-59:], data.replace(b"\r\n", b"\n"), b""):
        file.write_bytes(damaged)
        with pytest.raises(DamagedError, match="bäse line"):
            baseline_file.read(file)
    other.write_text("precious")
    with pytest.raises(UsageError, match="not overwritten"):
        baselines.move(str(other), chosen, store)
    assert other.read_text() == "precious"


def test_a_name_whose_trace_was_deleted_does_not_pass_with_the_others(store):
    Baselines(store).move("checkout", [add(store, refunds())[0].id, "0" * 32])
    with pytest.raises(UsageError, match="000000000000, which was deleted"):
        resolve(store, "checkout")


def test_the_hint_records_each_run_again_with_its_input_and_a_failure_moves_nothing(project):
    project.write("agent.py", AGENT)
    project.record("A", "B")
    project.pramana("baseline", "set", "Checkout", "--all")
    [first] = history(project, "checkout")
    project.edit("agent.py", "order, 20", "order, 2000")
    done = project.replay("checkout", "--entry", "agent:handle", expect=1)
    assert done.stderr.endswith("If the change is intended: pramana rebaseline checkout --entry agent:handle\n")
    assert ran(project) == ["A 20", "B 20"]

    done = project.pramana("rebaseline", "checkout", "--entry", "agent:handle", expect=2)
    assert "2 runs will make about 2 tool calls and 0 model calls for real" in done.stderr
    assert ran(project) == []

    project.edit("agent.py", "2000)", "2000)\n    assert order != 'B'")
    done = project.pramana("rebaseline", "checkout", "--yes", "--entry", "agent:handle", expect=1)
    assert "the baseline stays as it was" in done.stderr
    assert "it raised AssertionError" in done.stderr
    assert project.pramana("baseline", "get", "checkout").stdout.split() == first

    project.edit("agent.py", "assert order != 'B'", "")
    ran(project)
    project.pramana("rebaseline", "checkout", "--yes", "--", "python", "agent.py", "X", "Y")
    assert ran(project) == ["A 2000", "B 2000"]
    assert project.replay("checkout", "--entry", "agent:handle").verdicts == ["exact"] * 2
    old, new = history(project, "checkout")
    assert old == first
    assert [project.trace(trace_id).input.tree() for trace_id in new] == [{"order": "A"}, {"order": "B"}]
    assert "checkout  version 2" in project.pramana("baseline", "list").stdout


def test_a_script_is_recorded_again_with_its_arguments_input_and_named_tools(project):
    project.write(
        "agent.py",
        """
        import sys
        def refund(order, amount): open("ran.log", "a").write(f"{order} {amount}\\n")
        refund(sys.argv[1], input())
        """,
    )
    again = "rebaseline", "tests/refund.baseline", "--", "python", "agent.py"
    assert "no @pramana.tool" in project.pramana(*again, "A", stdin="1\n", expect=1).stderr
    project.pramana(*again, "A", stdin="20\n", env={"PRAMANA_TOOLS": "agent:refund"})
    project.edit("agent.py", "input())", "input() + '00')\nsys.exit(3)")
    saved = (project.path / again[1]).read_bytes()
    assert "exited with code 3" in project.pramana(*again, expect=1).stderr
    assert (project.path / again[1]).read_bytes() == saved
    project.edit("agent.py", "sys.exit(3)", "")
    ran(project)
    project.pramana(*again)
    assert ran(project) == ["A 2000"]
    assert project.replay(again[1]).verdicts == ["exact"]
    assert ran(project) == []


def test_a_request_is_recorded_again(project):
    project.write(
        "agent.py",
        AGENT.partition("@pramana.run")[0]
        + """
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

async def pay(request):
    refund((await request.json())["order"], 20)
    return Response("paid", 200)

app = Starlette(routes=[Route("/pay", pay, methods=["POST"])])
if __name__ == "__main__":
    from starlette.testclient import TestClient
    TestClient(app).post("/pay", json={"order": "A"})
""",
    )
    project.pramana("rebaseline", "pay", "--", "python", "agent.py")
    assert "--entry" in project.pramana("rebaseline", "pay", "--", "python", "agent.py", expect=2).stderr
    project.edit("agent.py", '"paid", 200', '"no", 401')
    assert "status 401" in project.pramana("rebaseline", "pay", "--entry", "agent:app", expect=1).stderr
    project.edit("agent.py", '"no", 401', '"done", 200')
    project.pramana("rebaseline", "pay", "--entry", "agent:app")
    assert ran(project) == ["A 20"] * 3
    assert project.replay("pay", "--entry", "agent:app").verdicts == ["exact"]


def test_a_file_replays_with_no_store_and_has_child_processes_and_start_up_but_no_other_run(project):
    project.write("worker.py", "import pramana\npramana.tool(lambda part: part)('packed')")
    start_up = "import subprocess\nLIMIT = pramana.tool(lambda: 20)()\n\n@pramana.run"
    child = "subprocess.run([sys.executable, 'worker.py'], check=True)\n    refund(order, LIMIT)"
    project.write("agent.py", AGENT.replace("@pramana.run", start_up).replace("refund(order, 20)", child))
    project.record("another customer's", "ours")
    done = project.replay("--all", "--entry", "agent:handle")
    assert done.verdicts == ["exact"] * 2
    assert "3 traces of child processes or start-up" in done.stderr

    project.pramana("baseline", "set", "kept", "--name", "handle", "--limit", 1)
    project.pramana("prune", "--before", "now")
    project.pramana("baseline", "set", "ci/ours.baseline", "kept")
    shutil.rmtree(project.path / ".pramana")
    own, store = baseline_file.read(project.path / "ci/ours.baseline")
    with store:
        ids = [row[0] for row in store.database.query("SELECT id FROM traces")]
        assert (len(own), len(ids)) == (1, 3)
        assert b"another customer" not in b"".join(entry for trace_id in ids for entry in store.entries(trace_id))

    done = project.replay("ci/ours.baseline", "--entry", "agent:handle")
    assert [(trace["verdict"], trace["served"]) for trace in done.traces] == [("exact", 2)]
    project.edit("worker.py", "packed", "lost")
    done = project.replay("ci/ours.baseline", "--entry", "agent:handle", expect=1)
    assert "pramana rebaseline ci/ours.baseline --entry agent:handle" in done.stderr
    assert not (project.path / ".pramana").exists()
