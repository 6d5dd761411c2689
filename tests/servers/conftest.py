import signal
from contextlib import contextmanager

import httpx2
import pytest

from support.project import BIN
from support.servers import Server, eventually, free_port

# What every application here does for a request: a tool, then the model, with plain HTTP since no SDK is the point.
AGENT = """
    import os, ssl, uuid
    import httpx2
    import pramana

    URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client = httpx2.Client(verify=TLS, timeout=100)

    def ran(what):
        with open("tools.log", "a") as log:
            log.write(what + "\\n")

    @pramana.tool
    def look_up(order):
        ran("look_up")
        return f"{order} is {uuid.uuid4()}"

    @pramana.tool
    def user_of(*credentials):
        ran("user_of")
        return "ada"

    @pramana.tool
    def notify(text):
        ran("notify")

    def request(text, **more):
        return {"model": "m", "messages": [{"role": "user", "content": text}], **more}

    def ask(text):
        return client.post(URL, json=request(text)).json()["choices"][0]["message"]["content"]

    async def aask(text):
        async with httpx2.AsyncClient(verify=TLS, timeout=100) as own:
            return (await own.post(URL, json=request(text))).json()["choices"][0]["message"]["content"]
"""


@pytest.fixture
def serve(project, model):
    """Runs a server's command under `opentelemetry-instrument`, and gives a client for it."""
    project.write("agent.py", AGENT)
    project.write("tools.log", "")
    model.script = lambda seen: "re: " + seen.json["messages"][0]["content"]

    @contextmanager
    def serving(command, env=None):
        port = free_port()
        words = [BIN / "opentelemetry-instrument", *command.format(port=port).split()]
        server = Server(words, [port], project.path / "server.log", cwd=project.path, env=project.environment(env))
        server.stop_signal = signal.SIGTERM
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        with server, httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=100, limits=limits) as client:
            assert client.get("/health").status_code == 200, server.output()
            yield client
        assert "pramana:" not in server.output()

    return serving


@pytest.fixture
def complete(project):
    """Waits for this many traces of requests to be complete, and gives them."""

    def wait(count):
        def found():
            traces = [trace for trace in project.traces("--limit", 1000) if trace["name"][:1].isupper()]
            return traces if sum(trace["status"] == "complete" for trace in traces) >= count else None

        traces = eventually(found, f"{count} complete traces", patience=30)
        assert len(traces) == count
        return traces

    return wait


@pytest.fixture
def replays(project, model):
    """Replays traces through `--entry`, checks that nothing was performed, and gives the verdicts."""

    def replay(traces, entry="app:app", **options):
        before = (project.path / "tools.log").read_text(), len(model.requests)
        done = project.replay(*(trace["id"] for trace in traces), "--entry", entry, **options)
        assert ((project.path / "tools.log").read_text(), len(model.requests)) == before
        return done

    return replay
