"""No finished step is lost or doubled, whichever process is killed."""

import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest

from pramana_exporter.store import Filter, open_store
from support.pipeline import PROTOCOLS, Collector, Receiver
from support.servers import Server, eventually, free_port

TOOL = """
import os
import pramana

seen = os.open("seen.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

@pramana.tool
def work(key):
    return key

def step(key):
    os.write(seen, work(key).encode() + b"\\n")  # only once the agent has the result
"""
LOAD = """
import itertools, os, sys, time
import pramana
from tool import step

@pramana.run
def handle(ticket):
    for number in range(10):
        step(f"{sys.argv[1]}-{ticket}-{number}")
        time.sleep(0.004)

for ticket in itertools.takewhile(lambda _: not os.path.exists("stop"), itertools.count()):
    handle(ticket)
"""
FORKS = """
import multiprocessing, os, sys, threading
import pramana
from tool import step

def child(name):
    for number in range(50):
        step(f"{name}-{number}")
    if name.endswith("0"):
        os.kill(os.getpid(), 9)

def busy():
    for number in range(40):
        step(f"parent-{number}")
        pramana.flush(0.05)

if __name__ == "__main__":
    step("first")
    pramana.flush(0.5)
    thread = threading.Thread(target=busy)
    thread.start()
    methods = ["fork"] * 4 + sys.argv[1:]
    contexts = [multiprocessing.get_context(method) for method in methods]
    children = [context.Process(target=child, args=(f"child{n}",)) for n, context in enumerate(contexts)]
    for process in children:
        process.start()
    for process in [*children, thread]:
        process.join()
    print([process.exitcode for process in children])
"""
WEB = """
import time
from tool import step

def serve(key):
    for number in range(3):
        step(f"{key}-{number}")
        time.sleep(0.01)

def wsgi(environ, start_response):
    serve(environ["QUERY_STRING"])
    start_response("200 OK", [])
    return [b"done"]

async def asgi(scope, receive, send):
    serve(scope["query_string"].decode())
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"done"})
"""
RECORDING = ("opentelemetry-instrument",)


@pytest.fixture(autouse=True)
def tool(project):
    project.write("tool.py", TOOL)
    project.write("seen.log", "")


def seen(project):
    return (project.path / "seen.log").read_text().split()


def stored(location):
    """The results of all finished tool steps, and the statuses of their traces."""
    with open_store(location) as store:
        traces = [store.trace(summary.id) for summary in store.find(Filter())]
    steps = [step for trace in traces for step in trace.steps if step.start.name == "work" and step.output]
    return sorted(step.output.tree()["value"] for step in steps), [trace.status for trace in traces]


def test_kill_9_of_the_agent_the_collector_the_receiver_and_postgresql_in_turn(project, postgres, postgres_url):
    project.write("agent.py", LOAD)
    with (
        Receiver(project, postgres_url) as receiver,
        # Agents send nothing but decisions, so the receiver can stand in for the backend.
        Collector(project, "with-backend.yaml", receiver, backend=receiver) as collector,
    ):

        def start(name, protocol):
            command = (*RECORDING, "python", "agent.py", name)
            return project.start(*command, env=collector.sending(protocol), stderr=subprocess.DEVNULL)

        def grows(measure, by):
            before = measure()
            eventually(lambda: measure() > before + by)

        agents = [start("killed", "grpc"), *(start(protocol[:4], protocol) for protocol in PROTOCOLS)]
        try:
            eventually(lambda: "killed-20-0" in seen(project))
            agents[0].kill()
            for server in (collector, receiver, postgres):
                grows(lambda: len(receiver.summaries()), 10)
                server.kill()
                grows(lambda: len(seen(project)), 500)  # the agents go on meanwhile
                server.start()
            grows(lambda: len(receiver.summaries()), 10)
            project.write("stop", "")
            assert [agent.wait(60) for agent in agents] == [-9, 0, 0]
        finally:
            for agent in agents:
                agent.kill()
                agent.wait()
        project.pramana("flush", env=collector.sending("grpc"))
        finished = set(seen(project))
        eventually(lambda: all(one.status != "incomplete" for one in receiver.summaries()))  # the queue reorders
        eventually(lambda: finished <= set(stored(postgres_url)[0]))
        eventually(lambda: sum(one.status != "complete" for one in receiver.summaries()) <= 2)
    results, statuses = stored(postgres_url)
    # The killed agent may have recorded one step that it never saw.
    assert len(results) == len(set(results)) and len(finished) <= len(results) <= len(finished) + 1
    # Only the killed agent's own run and its last ticket have no end.
    assert [status for status in statuses if status != "complete"] in ([], ["open"], ["open", "open"])


@pytest.mark.parametrize("protocol", [None, *PROTOCOLS])
def test_multiprocessing(project, protocol):
    project.write("agent.py", FORKS)
    location = project.path / ".pramana"
    if protocol is None:
        assert project.record("spawn", "forkserver").stdout == "[-9, 0, 0, 0, 0, 0]\n"
    else:
        with Receiver(project, location) as receiver:
            done = project.record(env=receiver.sending(protocol))
            assert (done.stdout, done.stderr) == ("[-9, 0, 0, 0]\n", "")
            project.pramana("flush", env=receiver.sending(protocol))
    results, statuses = stored(location)
    assert results == sorted(seen(project))
    assert sorted(statuses) == ["complete"] * (4 if protocol else 6) + ["open"]


def test_forking_again_and_again_while_the_shipper_sends_over_grpc(project):
    forking = """
        import os, threading, time
        import pramana
        from tool import step

        def busy():
            while not done:
                pramana.tool(lambda: None)()
                pramana.flush()
                time.sleep(0.002)

        done = False
        thread = threading.Thread(target=busy, daemon=True)
        thread.start()
        for number in range(40):
            if not os.fork():
                step(str(number))
                os._exit(0)
            os.wait()
        done = True
        thread.join()
    """
    project.write("agent.py", forking)
    with Receiver(project, project.path / "shared") as receiver:
        project.record(env=receiver.sending("grpc"), timeout=100)
    assert stored(receiver.location) == (sorted(map(str, range(40))), ["complete"] * 41)


def test_forking_while_another_thread_takes_the_first_step(project):
    forking = """
        import os, signal, sys, threading, time
        from tool import step

        thread = threading.Thread(target=step, args=("thread",))
        thread.start()
        while thread.is_alive() and "opentelemetry.sdk.trace" not in sys.modules:
            time.sleep(0.0005)
        if not os.fork():
            signal.alarm(60)
            step("child")
            os._exit(0)
        print(os.wait()[1])
    """
    project.write("agent.py", forking)
    assert project.record().stdout == "0\n"
    assert stored(project.path / ".pramana")[0] == ["child", "thread"]


def test_a_parent_sends_what_the_workers_of_its_pool_left(project):
    pool = """
        import multiprocessing
        from tool import step

        with multiprocessing.get_context("fork").Pool(2) as pool:  # leaving it terminates the workers
            pool.map(step, [str(number) for number in range(40)])
    """
    project.write("agent.py", pool)
    with Receiver(project, project.path / "shared") as receiver:
        project.record(env=receiver.sending("http/protobuf"))
    assert stored(receiver.location)[0] == sorted(map(str, range(40)))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_endpoint_that_never_answers_holds_up_neither_steps_nor_forks(project, protocol):
    project.write("agent.py", FORKS)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"PRAMANA_ENDPOINT": f"127.0.0.1:{silent.getsockname()[1]}", "PRAMANA_PROTOCOL": protocol}
        done = project.record(env=env)
    assert done.stdout == "[-9, 0, 0, 0]\n" and "run `pramana flush`" in done.stderr
    assert project.traces() == []
    project.pramana("flush")
    assert stored(project.path / ".pramana")[0] == sorted(seen(project))


@pytest.mark.parametrize(
    "server",
    [
        ("uvicorn", "web:asgi", "--lifespan", "off", "--port", "{port}"),
        (
            "gunicorn",
            "web:wsgi",
            "--workers",
            "2",
            "--threads",
            "2",
            "--no-control-socket",
            "--bind",
            "127.0.0.1:{port}",
        ),
    ],
    ids=lambda server: server[0],
)
def test_sigterm_under_a_web_server(project, server):
    project.write("web.py", WEB)
    port, location = free_port(), project.path / "shared"

    def ask(client):
        answered = 0
        with suppress(httpx2.TransportError), httpx2.Client(trust_env=False, verify=False, timeout=60) as session:
            while session.get(f"http://127.0.0.1:{port}/?{client}-{answered}").text == "done":
                answered += 1
        return answered

    with Receiver(project, location) as receiver, ThreadPoolExecutor(4) as clients:
        command, env = [*RECORDING, *(part.format(port=port) for part in server)], receiver.sending("grpc")
        with Server(command, [port], project.path / "web.log", cwd=project.path, env=project.environment(env)) as web:
            answers = clients.map(ask, range(4))
            eventually(receiver.summaries)
            web.stop(signal.SIGTERM)
        answered = sum(answers)
        # A container's disk goes with it, so nothing may be left for a later flush.
        results, statuses = stored(location)
    assert results == sorted(seen(project))
    assert set(statuses) == {"complete"} and len(statuses) >= answered > 0
