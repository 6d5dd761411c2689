"""One recorded agent, and the verdict for each way of editing it."""

import shutil

import pytest

from support.model import Say, ScriptedModel
from support.project import Project

AGENT = """
import datetime, json, random, sys, time, uuid
from decimal import Decimal
from pathlib import Path

import httpx2
import pramana

@pramana.tool
def refund(order_id, amount):
    Path("ran").touch()
    return {"amount": Decimal(amount) / 8, "at": datetime.datetime.now(datetime.UTC)}

def handle(question):
    stamp = time.time()
    prompt = f"Be kind. {datetime.datetime.now()} {stamp} {random.random()} {uuid.uuid4()} {question}"
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    reply = httpx2.post(URL + "/v1/chat/completions", json=body).json()
    arguments = json.loads(reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])
    receipt = refund(arguments["order_id"], arguments["amount"])
    print("approved", repr(receipt), time.time())

handle(sys.argv[1])
"""
REFUND = 'receipt = refund(arguments["order_id"], arguments["amount"])'
SWALLOWED = """receipt = None
    for _ in range(3):
        try:
            receipt = refund(arguments["order_id"], 2000)
        except BaseException:
            Path("ran").touch()"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    project, model = Project(tmp_path_factory.mktemp("recorded")), ScriptedModel()
    model.replies(Say(calls=[("refund", {"order_id": "A-1", "amount": 20})]))
    project.write("agent.py", AGENT.replace("URL", repr(model.url)))
    project.output = project.record("Where is my order?").stdout
    model.stop()
    (project.path / "ran").unlink()
    return project


@pytest.fixture
def agent(recorded, project):
    shutil.copytree(recorded.path, project.path, dirs_exist_ok=True)
    yield project
    assert not (project.path / "ran").exists()


def test_unchanged_code_is_exact_with_the_same_output_and_writes_no_trace(agent, recorded):
    done = agent.replay()
    assert (done.verdicts, done.stdout) == (["exact"], recorded.output)
    assert "Decimal('2.5')" in done.stdout
    assert len(agent.traces()) == 1


def test_renamed_variables_inserted_lines_and_reformatting_are_exact(agent):
    agent.edit("agent.py", "stamp", "moment")
    agent.edit("agent.py", "def handle(question):", "\n\n# A comment.\ndef handle(\n    question,\n):\n    unused = 1")
    agent.edit("agent.py", REFUND, 'receipt = refund(\n amount=arguments["amount"],\n order_id=arguments["order_id"])')
    assert agent.replay("last", "--strict").verdicts == ["exact"]


@pytest.mark.parametrize(
    ("old", "new", "drift"),
    [
        ("handle", "answer", "moved from"),
        ("    stamp =", "    began = time.time()\n    stamp =", "a read of time.time was added at agent.py:14"),
        ("    stamp =", "    time.perf_counter(), random.random(), uuid.uuid4()\n    stamp =", "uuid4 was added"),
    ],
)
def test_a_renamed_function_or_an_added_read_is_equivalent(agent, recorded, old, new, drift):
    agent.edit("agent.py", old, new)
    done = agent.replay()
    assert (done.verdicts, done.stdout) == (["equivalent"], recorded.output)
    assert drift in done.stderr
    agent.replay("last", "--strict", expect=1)


@pytest.mark.parametrize(
    ("old", "new", "site", "path", "was", "now"),
    [
        ("Be kind", "Be curt", "agent.py:17 in handle()", "messages[0].content", "Be kind", "Be curt"),
        ('arguments["amount"])', "2000)", "agent.py:19 in handle()", "amount", "20", "2000"),
        ('arguments["amount"])', "20.0)", "agent.py:19 in handle()", "amount", "20", "20.0"),
        (REFUND, SWALLOWED, "agent.py:22 in handle()", "amount", "20", "2000"),
        ('"approved"', '"denied"', "", "stdout", "approved", "denied"),
        ("handle(sys.argv[1])", "handle(sys.argv[1]); raise SystemExit(3)", "", "exit code", "0", "3"),
    ],
)
def test_a_change_diverges_with_site_path_old_and_new(agent, old, new, site, path, was, now):
    agent.edit("agent.py", old, new)
    done = agent.replay(expect=1)
    [found] = done.traces[0]["divergences"]
    assert (done.verdicts, found["site"], found["path"]) == (["diverged"], site, path)
    assert str(found["old"]).startswith(was) and str(found["new"]).startswith(now)
    assert f"{path}: recorded " in done.stderr


def test_ignore_output(agent):
    agent.edit("agent.py", '"approved"', '"denied"')
    assert agent.replay("last", "--ignore-output").verdicts == ["exact"]


def test_a_changed_range_of_a_random_draw_is_not_served_the_old_value(agent):
    agent.edit("agent.py", "random.random()", "random.uniform(0, 1000)")
    assert agent.replay(expect=1).verdicts == ["diverged"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["true"], "never loaded the instrumentation"),
        (["python", "-I", "agent.py", "x"], "`python -I` never loads the instrumentation"),
        (["python", "-c", "pass"], "without this recorded step and 1 more"),
        (["python", "-c", "import os; os.kill(os.getpid(), 9)"], "died before the run's end"),
        (["sh", "-c", "python agent.py && python agent.py"], "more than once"),
    ],
)
def test_a_command_that_does_not_replay_the_run_fails(agent, command, message):
    done = agent.replay("last", "--", *command, expect=1)
    assert done.verdicts == ["diverged"]
    assert message in done.stderr


@pytest.mark.parametrize("launcher", [["opentelemetry-instrument"], ["env", "A=1"]])
def test_a_launcher_in_the_command_is_fine(agent, launcher):
    assert agent.replay("last", "--", *launcher, "python", "agent.py").verdicts == ["exact"]


def test_an_unknown_ref(agent):
    assert "names no trace" in agent.replay("0123456789", expect=2).stderr


def test_an_edited_row_fails_verification(agent):
    with agent.store() as store:
        for first, data in store.database.query("SELECT first, data FROM segments"):
            edited = store.packer.pack(entry.replace(b'"2.5"', b'"9.5"') for entry in store.packer.unpack(data))
            store.database.query("UPDATE segments SET data = ? WHERE first = ?", (edited, first))
    assert "does not match its digest" in agent.replay(expect=1).stderr


def test_deleting_the_first_of_two_identical_reads_is_not_served_a_stale_answer(project):
    project.write(
        "agent.py",
        """
        import pramana
        account = [100]
        @pramana.tool
        def balance(): return account[0]
        @pramana.tool
        def withdraw(): account[0] -= 30
        balance(); withdraw(); print(balance())
        """,
    )
    project.record()
    project.edit("agent.py", "balance(); withdraw()", "withdraw()")
    done = project.replay(expect=1)
    assert (done.stdout, done.traces[0]["divergences"][0]["decision"]) == ("", "tool withdraw")


def test_a_trace_with_no_end_is_replayed_up_to_there(project):
    project.write(
        "agent.py",
        """
        import os, pramana
        @pramana.tool
        def step(n): return os.kill(os.getpid(), 9) if n == 2 else n
        for n in range(4): print(step(n), flush=True)
        """,
    )
    project.record(expect=-9)
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("open", 3)]
    done = project.replay(expect=4)
    assert (done.verdicts, done.stdout) == (["incomplete"], "0\n1\n")
    assert "the trace has no end" in done.stderr


def test_a_crash_that_happens_again_is_exact(project):
    project.write("agent.py", "import pramana\n@pramana.tool\ndef get(): return {}\nget()['missing']")
    project.record(expect=1)
    assert project.replay().verdicts == ["exact"]
    project.edit("agent.py", "missing", "other")
    assert project.replay(expect=1).verdicts == ["diverged"]


def test_every_report_names_what_could_be_compared_only_by_its_type(project):
    project.write(
        "agent.py",
        """
        import threading, pramana
        @pramana.tool
        def save(name, guard, rows): pass
        @pramana.run
        def handle():
            save("opaque", threading.Lock(), [{"items": (n for n in ())}] * 2)
            return {"rest": (n for n in ())}
        if __name__ == "__main__": handle(), handle()
        """,
    )
    project.record()
    names = ["save.guard (lock)", "save.rows[].items (generator)", "result.rest (generator)"]
    files = [f"report.{ending}" for ending in ("md", "xml", "html", "json")]
    for command, refs in (("replay", "last"), ("replay", "--all"), ("model-diff", "--all")):
        done = project.pramana(command, refs, *(f"--report={file}" for file in files), "--entry", "agent:handle")
        for text in (done.stderr, *((project.path / file).read_text() for file in files)):
            assert [name in text for name in (*names, "save.name")] == [True, True, True, False], (command, text)


def test_integers_past_64_bits_in_a_request_are_told_apart(project, model):
    post = f"httpx2.post('{model.url}/v1/chat/completions', json={{'model': 'm', 'messages': [], 'seed': 2**70}})"
    project.write("agent.py", f"import httpx2\n{post}\n")
    project.record()
    project.edit("agent.py", "2**70", "2**70 + 1")
    [divergence] = project.replay("last", "--report", "report.html", expect=1).traces[0]["divergences"]
    assert (divergence["path"], divergence["old"], divergence["new"]) == ("seed", f"{2**70}", f"{2**70 + 1}")
