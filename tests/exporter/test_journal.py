"""From the agent's step to the destination: stalls, a full spool and a full disk."""

import time
from subprocess import PIPE

import pytest

from pramana_exporter.spool import backlog
from support.model import Raw
from support.pipeline import PROTOCOLS, Receiver

BURST = """
import sys
import pramana

@pramana.tool
def work(number):
    return number

print(sum(work(number) for number in range(10_000)), flush=True)
sys.stdin.readline()
print(pramana.flush())
"""
SQUEEZED = """
import random, resource, sys
import pramana
from pramana_exporter import spool

@pramana.tool
def work(number):
    return random.Random(number).randbytes(2000).hex()

@pramana.run
def handle():
    return sum(len(work(number)) for number in range(20))

handle()
pramana.flush()
if sys.argv[1] == "spool":
    spool.SPOOL_LIMIT = 30_000
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, resource.RLIM_INFINITY))
print(handle())
spool.SPOOL_LIMIT = 1 << 30
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
handle()
"""


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_10_000_steps_arrive_after_an_outage(project, protocol):
    project.write("agent.py", BURST)
    with Receiver(project, project.path / "shared") as receiver:
        receiver.kill()
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "text": True}
        with project.start(
            "opentelemetry-instrument", "python", "agent.py", env=receiver.sending(protocol), **pipes
        ) as agent:
            assert agent.stdout.readline() == "49995000\n"
            receiver.start()
            out, err = agent.communicate("\n")
        assert out == "True\n" and "Decisions wait in" in err
        assert [(one.status, one.steps) for one in receiver.summaries()] == [("complete", 10_000)]


@pytest.mark.parametrize(("full", "cause"), [("spool", "reached its limit"), ("disk", "File too large")])
def test_a_full_spool_or_disk_ends_in_a_gap(project, full, cause):
    project.write("agent.py", SQUEEZED)
    done = project.record(full)
    assert done.stdout == "80000\n" and cause in done.stderr
    traces = project.traces("--name", "handle")
    assert [trace["status"] for trace in traces] == ["complete", "incomplete", "complete"]
    squeezed = project.trace(traces[1]["id"])
    assert squeezed.broken is None and cause in squeezed.gaps[0].detail


def test_a_refused_batch_is_kept_and_holds_up_no_other(project, model):
    project.write(
        "agent.py", BURST.replace("10_000", "3").replace("sys.stdin.readline()", "print(pramana.flush()); work(0)")
    )
    model.script = lambda seen: Raw(b"", 400 if len(model.requests) == 1 else 200)
    done = project.record(env={"PRAMANA_ENDPOINT": model.url})
    assert done.stdout == "3\nFalse\nTrue\n" and "HTTP 400" in done.stderr
    assert project.pramana("flush", env={"PRAMANA_ENDPOINT": model.url}).stderr.startswith("delivered 7 records")


def test_an_ending_process_waits_while_the_parts_of_a_large_entry_keep_arriving(project, model):
    project.write("agent.py", "import pramana; pramana.tool(lambda: 'x' * 8_000_000)()")
    model.script = lambda seen: time.sleep(0.4) or Raw(b"")
    assert project.record(env={"PRAMANA_ENDPOINT": model.url}).stderr == ""
    assert len(model.requests) > 10 and backlog(project.path / ".pramana" / "spool") == 0


def test_a_mistaken_endpoint_is_named_and_loses_nothing(project):
    project.write("agent.py", BURST.replace("10_000", "3"))
    done = project.record(env={"PRAMANA_ENDPOINT": "localhost:otlp"})
    assert done.stdout == "3\nFalse\n" and "PRAMANA_ENDPOINT must look like" in done.stderr
    project.pramana("flush")
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 3)]


def test_the_steps_of_a_running_agent_can_be_read_at_once(project):
    project.write("agent.py", BURST.replace("10_000", "3"))
    with project.start("opentelemetry-instrument", "python", "agent.py", stdin=PIPE, stdout=PIPE) as agent:
        agent.stdout.readline()
        assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("open", 3)]
        agent.communicate(b"\n")
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 3)]


def test_an_agent_can_write_to_postgresql_itself(project, postgres_url):
    project.write("agent.py", BURST.replace("10_000", "3"))
    project.env["PRAMANA_STORE"] = postgres_url.replace("postgresql:", "postgresql+psycopg:")
    assert project.record().stderr == ""
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 3)]


def test_a_process_that_can_start_no_thread_loses_nothing(project):
    no_threads = "import threading\nthreading.stack_size(1 << 46)\n"
    project.write("agent.py", no_threads + BURST.replace("10_000", "3"))
    assert project.record().stdout == "3\nFalse\n"
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 3)]
