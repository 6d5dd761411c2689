"""Clock, random and input reads replay as they were."""

import os
import pty
import re

import pytest

READS = """
import dataclasses, datetime, email.utils, json, logging, os, random, secrets, sys, tempfile, time, uuid
from datetime import date
import pandas, pydantic, pramana

@pramana.tool
def step():
    print("only when it really runs", time.time())

class Event(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
    at: datetime.datetime = pydantic.Field(default_factory=datetime.datetime.now)

@dataclasses.dataclass
class Note:
    at: float = dataclasses.field(default_factory=time.time)

logging.basicConfig(stream=sys.stdout, level="INFO", format="log %(created)f")
logging.info("not part of the result")
many = sum(random.random() for _ in range(50_000))
step()
items = [object(), "b", "c", "d", "e"]
random.shuffle(items)
random.shuffle(x=items)
print(many, time.time_ns(), time.monotonic(), time.perf_counter(), time.strftime("%c %Z"))
print(time.localtime(), time.ctime(), tempfile.NamedTemporaryFile().name)
print(date.today(), datetime.datetime.today(), datetime.datetime.now(datetime.UTC), email.utils.formatdate())
print(random.randint(1, 10**30), random.gauss(0, 1), random.sample(range(10**6), 3), random.randbytes(4))
print([item for item in items if isinstance(item, str)], random.Random().random(), secrets.choice([1, 2, 3, 4]))
print(uuid.uuid1(), uuid.uuid4(), Event(), Note(), list({"refund", "look up", "mail", "escalate", "close"}))
print(pandas.Series(range(1000)).sample(3).tolist())
print(sys.argv[1:], input("name? "), json.load(sys.stdin), sys.stdin.isatty())
print("x" * 100, *range(100_000), sep="\\n")
"""


def shown(output):
    return [line for line in output.splitlines() if not line.startswith(("log ", "only when"))]


def test_every_read_replays_and_each_trace_gets_its_own(project):
    project.write("agent.py", READS)
    outputs = [project.record("é", n, stdin='Ada\n{"a": 1}', env={"TZ": "Asia/Tokyo"}).stdout for n in "12"]
    assert outputs[0] != outputs[1]
    for trace, output in zip(project.traces(), reversed(outputs), strict=True):  # the newer one first
        done = project.replay(trace["id"], env={"TZ": "America/Lima"})
        assert (done.verdicts, shown(done.stdout)) == (["exact"], shown(output))


def test_input_at_a_terminal(project):
    project.write(
        "agent.py", "import pramana\n@pramana.tool\ndef greet(name): return name\nprint(greet(input('name? ')))"
    )
    ours, theirs = pty.openpty()
    with project.start("opentelemetry-instrument", "python", "agent.py", stdin=theirs, stdout=theirs) as process:
        os.write(ours, b"Ada\n")
    os.close(ours), os.close(theirs)
    done = project.replay()
    assert (process.returncode, done.verdicts, done.stdout) == (0, ["exact"], "name? Ada\n")


def test_an_added_loop_that_watches_the_clock_ends_and_stand_ins_repeat(project):
    project.write("agent.py", "import pramana, random, sys, time\n@pramana.tool\ndef f(): pass\nf()\n")
    project.record()
    added = "end = time.time() + 60\nwhile time.time() < end: pass\nprint(end, random.random(), file=sys.stderr)"
    project.edit("agent.py", "\nf()\n", f"\nf()\n{added}")
    first, second = project.replay(), project.replay()
    assert (first.verdicts, first.stderr.splitlines()[0]) == (["equivalent"], second.stderr.splitlines()[0])


def test_a_tool_that_asks_for_a_line_leaves_the_script_its_own(project):
    project.write(
        "agent.py", "import pramana\napprove = pramana.tool(lambda: input())\nprint(approve(), input(), object())"
    )
    project.record(stdin="yes\nnext\n")
    done = project.replay()
    assert (done.verdicts, done.stdout[:8]) == (["exact"], "yes next")


def test_a_traceback_that_is_shown_to_the_model(project):
    project.write(
        "agent.py",
        """
        import os, traceback, pramana
        ask = pramana.tool(lambda prompt: prompt)

        @pramana.tool
        def look_up(order):
            try:
                return {}[order]
            except KeyError:
                raise LookupError(f"no order {order} with {os.environ['SHOP_API_KEY']}")

        for attempt in (lambda: look_up("A"), lambda: int("twenty")):
            try:
                attempt()
            except Exception as error:
                print(ask(traceback.format_exc()), ask(traceback.format_exception(error))[-1])
        """,
    )
    project.env["SHOP_API_KEY"] = "shop-0123456789"
    functions = re.findall(r", in (\S+)", project.record().stdout)
    assert functions == ["look_up", "<module>", "<lambda>", "look_up", "<module>", "<lambda>"]
    assert b"shop-0123456789" not in project.stored_bytes()
    project.edit("agent.py", "for attempt", "\n\nfor attempt")
    assert project.replay(env={"SHOP_API_KEY": None}).verdicts == ["exact"]
    project.edit("agent.py", "twenty", "thirty")
    assert project.replay(expect=1).traces[0]["divergences"][0]["path"] == "prompt"


@pytest.mark.parametrize("style", ["", "async "])
def test_retries_stop_at_the_recorded_deadline(project, style):
    project.write(
        "agent.py",
        f"""
        import asyncio, time, pramana, tenacity

        @pramana.tool
        def fetch():
            time.sleep(0.1)
            raise ConnectionError

        @tenacity.retry(wait=tenacity.wait_random(0.05, 0.1), stop=tenacity.stop_after_delay(0.5))
        {style}def attempt():
            fetch()

        try:
            asyncio.run(attempt())
        except tenacity.RetryError as error:
            print(error.last_attempt.attempt_number)
        """,
    )
    attempts = project.record().stdout
    done = project.replay()
    assert (done.verdicts, done.stdout) == (["exact"], attempts) and int(attempts) > 1
