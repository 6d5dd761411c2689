"""`@pramana.run`, `--entry`, and the variables that stand in for the decorators."""

import pytest

AGENT = """
import asyncio, dataclasses, datetime, random, sqlite3, sys, uuid
from pathlib import Path
import pramana

TODAY = datetime.datetime.now()

@dataclasses.dataclass
class Ticket:
    text: str
    id: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)

@pramana.tool
def look_up(db, text):
    Path("ran").touch()
    return db.execute("select upper(?)", (text,)).fetchone()

@pramana.tool
def settings():
    Path("ran").touch()
    return random.random()

RATE = settings()

class Desk:
    name = "desk"

    @pramana.run
    def method(self, ticket, db):
        return self.name, look_up(db, ticket.text), TODAY

@pramana.run
def plain(ticket, db):
    import late
    return look_up(db, ticket.text), ticket.id, TODAY, RATE, late.WHEN, Ticket("new")

@pramana.run
async def coroutine(ticket, db):
    await asyncio.sleep(0.001)
    return look_up(db, ticket.text), TODAY

@pramana.run
def generator(ticket, db):
    yield look_up(db, ticket.text)
    yield random.random()

desk = Desk()
if __name__ == "__main__":
    call = {"plain": plain, "method": desk.method, "generator": lambda *a: list(generator(*a)),
            "coroutine": lambda *a: asyncio.run(coroutine(*a))}[sys.argv[1]]
    for text in sys.argv[2:]:
        print(call(Ticket(text), sqlite3.connect(":memory:")))
"""


@pytest.mark.parametrize(
    ("name", "entry"),
    [("plain", "plain"), ("coroutine", "coroutine"), ("generator", "generator"), ("method", "desk.method")],
)
def test_each_call_is_a_trace_that_replays_alone(project, name, entry):
    project.write("agent.py", AGENT)
    project.write("late.py", "import time\nWHEN = time.time()")
    project.record(name, "first", "second")
    (project.path / "ran").unlink()
    second, first, process = project.traces()
    assert (second["steps"], first["steps"], process["name"]) == (1, 1, "agent.py")
    assert project.replay(first["id"], second["id"], "--entry", f"agent:{entry}").verdicts == ["exact", "exact"]
    assert project.replay(second["id"], "--", "python", "agent.py", name, "other").verdicts == ["exact"]
    assert project.replay(process["id"]).verdicts == ["exact"]
    assert not (project.path / "ran").exists()
    project.edit("agent.py", "ticket.text)", "ticket.text + '!')")
    assert (
        project.replay(second["id"], "--entry", f"agent:{entry}", expect=1).traces[0]["divergences"][0]["new"]
        == "second!"
    )


def test_a_process_that_only_calls_runs_leaves_no_trace_of_its_own(project):
    project.write(
        "agent.py", "import pramana\n@pramana.run\ndef handle(n): return pramana.trace_id()\nprint(handle(1))"
    )
    printed = project.record().stdout.strip()
    assert [trace["id"] for trace in project.traces()] == [printed]
    assert project.replay("last", "--entry", "agent:handle").verdicts == ["exact"]
    assert "no module" in project.replay("last", "--entry", "nothing:handle", expect=2).stderr
    assert "has no other" in project.replay("last", "--entry", "agent:other", expect=2).stderr


@pytest.mark.parametrize("launch", [["agent.py"], ["-m", "agent"]])
def test_tools_and_runs_named_in_the_environment(project, launch):
    project.write(
        "shop.py",
        """
        import os
        def refund(amount):
            open("ran", "w").close()
            return os.getpid()
        class Stock:
            @staticmethod
            def count(item): return refund(0)
        TOOLS = {"refund": refund}
        """,
    )
    project.write(
        "agent.py",
        """
        import os, shop
        def mail(to): return os.getpid()
        TOOLS = shop.TOOLS | {"mail": mail}
        def handle(amount): return TOOLS["refund"](amount), TOOLS["mail"]("a"), shop.Stock.count("x")
        if __name__ == "__main__":
            handle(20)
        """,
    )
    named = {"PRAMANA_TOOLS": "shop:refund, shop:Stock.count,agent:mail, shop:gone,", "PRAMANA_RUNS": "agent:handle"}
    done = project.run("opentelemetry-instrument", "python", *launch, env=named)
    assert "PRAMANA_TOOLS names shop:gone, but" in done.stderr
    (project.path / "ran").unlink()
    assert [step.start.name for step in project.trace().steps] == ["refund", "mail", "Stock.count", "refund"]
    assert project.replay().verdicts == project.replay("last", "--entry", "agent:handle").verdicts == ["exact"]
    assert not (project.path / "ran").exists()


def test_instrument_in_code_reaches_names_imported_before_it(project):
    project.write(
        "agent.py",
        """
        from time import time
        from random import random
        from uuid import uuid4
        import pramana
        pramana.instrument()
        @pramana.tool
        def echo(*values): return values
        print(echo(time(), random(), uuid4()))
        """,
    )
    printed = project.run("python", "agent.py").stdout
    done = project.replay()
    assert (done.verdicts, done.stdout) == (["exact"], printed)


def test_record_prints_the_trace_id_and_can_be_switched_off(project):
    project.write("agent.py", "import pramana\n@pramana.tool\ndef f(): return 1\nprint(f(), pramana.trace_id())")
    assert project.record(env={"PRAMANA_RECORD": "0"}).stdout == project.run("python", "agent.py").stdout == "1 None\n"
    assert not (project.path / ".pramana").exists()
    done = project.pramana("record", "--", "python", "agent.py")
    assert done.stderr == f"recorded {project.traces()[0]['id']}\n"


def test_what_a_named_module_imports_is_not_traced_and_warns_as_it_would(project):
    project.write("old.py", "import sys, warnings\nwarnings.warn(f'traced: {sys.gettrace()}', stacklevel=2)\n")
    project.write("shop.py", "import old\ndef refund(): pass\nTOOLS = [refund]\n")
    project.write("agent.py", "import shop\nshop.TOOLS[0]()\n")
    done = project.record(env={"PRAMANA_TOOLS": "shop:refund"})
    assert "shop.py:1: UserWarning: traced: None" in done.stderr
    assert [step.start.name for step in project.trace().steps] == ["refund"]


def test_all_that_came_before_a_script_s_first_step_is_kept(project):
    project.write(
        "agent.py",
        """
        import random, pramana
        handle, report = pramana.run(lambda number: number * random.random()), pramana.tool(lambda total: total)
        print(report(sum(map(handle, range(400)))))
        """,
    )
    project.record()
    [script] = project.traces("--name", "agent.py")
    assert (script["steps"], project.replay(script["id"], "--", "python", "agent.py").verdicts) == (401, ["exact"])


def test_a_run_that_uses_an_argument_which_was_not_recorded_says_so(project):
    project.write("agent.py", AGENT)
    project.write("late.py", "WHEN = 0")
    project.record("plain", "a")
    project.edit("agent.py", "    import late\n", "    db.commit()\n")
    [found] = project.replay("--name", "plain", "--entry", "agent:plain", expect=1).traces[0]["divergences"]
    assert "AttributeError (this sqlite3:Connection was not recorded, so it has no 'commit'" in found["reason"]
