"""What the sandbox stops, what it lets through, and where credentials go."""

import json
import ssl

import psycopg
import pytest

from pramana_replayer.child import network
from support.comparing import AGENT, counts, model_diff, playing, refund, tools_run
from support.model import Raw, Say, ScriptedModel

below_python = pytest.mark.skipif(not network.seccomp(), reason="needs seccomp")
UNWRAPPED = """
import subprocess, urllib.request

def attempt(write):
    try:
        write()
    except Exception:
        pass

def archive():
    import psycopg
    shop, database = os.environ["SHOP"], os.environ["DATABASE"]
    attempt(lambda: psycopg.connect(database, autocommit=True).execute("INSERT INTO refunds VALUES (1)"))
    attempt(lambda: client.post(shop + "/own-client"))
    attempt(lambda: client.post(os.environ["OPENAI_BASE_URL"] + "/orders"))
    attempt(lambda: urllib.request.urlopen(shop + "/urllib", b"{}"))
    child = f"import urllib.request as r; r.urlopen('{shop}/child', b'')"
    subprocess.run([sys.executable, "-I", "-c", child], stderr=subprocess.DEVNULL)
    return ran("archive")

if __name__"""


@pytest.fixture
def other():
    server = ScriptedModel()
    yield server
    server.stop()


@below_python
def test_an_unwrapped_tool_reaches_neither_a_database_nor_a_server(project, model, other, postgres_url):
    project.write("agent.py", AGENT.replace("\nif __name__", UNWRAPPED))
    project.env |= {"SHOP": other.url, "DATABASE": postgres_url}
    script = playing(lambda *_: [[("archive", {})], [refund(20)]])
    model.script = lambda seen: script(seen) if seen.path.endswith("completions") else Raw(b"{}")
    other.script = lambda _: Raw(b"{}")
    with psycopg.connect(postgres_url, autocommit=True) as database:

        def reached():
            paths = [seen.path for seen in other.requests + model.requests if "completions" not in seen.path]
            other.requests.clear()
            model.requests.clear()
            return paths, database.execute("DELETE FROM refunds").rowcount

        database.execute("CREATE TABLE refunds (amount int)")
        project.record("a")
        assert reached() == (["/own-client", "/urllib", "/child", "/v1/orders"], 1)

        # A launcher, which closes inherited descriptors, stands between the runner and the agent.
        launcher = "import subprocess; subprocess.run(['python', 'agent.py', 'a'])"
        done = model_diff(project, "last", "--model", "new", "--", "python", "-c", launcher)
        assert (reached(), tools_run(project)) == (([], 0), ["archive"])
        assert counts(done.report) == {"unchanged": 5}
        assert "left no step of that name: archive" in done.stderr and "refused" in done.stderr

        done = model_diff(project, "last", "--allow-host", f" {other.url.upper()}/ ")
        assert reached() == (["/own-client", "/urllib"], 0)
        assert done.traces[0]["blocked"] == [model.url.removeprefix("http://")]


STREAMING_TOOLS = """
import asyncio, os, httpx2, pramana

def ran(name):
    open("ran.log", "a").write(name + "\\n")

@pramana.tool
def rows(table):
    ran("rows")
    yield from (1, 2)

@pramana.tool
async def pay(amount):
    ran("pay")
    yield "sent"
    yield "settled"

@pramana.run
async def handle():
    async with httpx2.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"], verify=False) as client:
        reply = await client.post("/chat/completions", json={"model": "old", "messages": []})
    amount = int(reply.json()["choices"][0]["message"]["content"])
    return [list(rows("orders")), [state async for state in pay(amount)]]

if __name__ == "__main__":
    import uvloop
    uvloop.run(handle())
"""


def test_streaming_tools_are_served_and_halted_like_any_other(project, model):
    project.write("agent.py", STREAMING_TOOLS)
    model.script = lambda seen: "200" if seen.json["model"] == "new" else "20"
    project.record()
    done = model_diff(project, "last", "--", "python", "agent.py")
    assert (counts(done.report), tools_run(project)) == ({"unchanged": 4}, [])
    done = model_diff(project, "last", "--model", "new")
    assert (done.titles, tools_run(project)) == ([["pay.amount changed"]], [])
    project.edit("agent.py", 'list(rows("orders"))', '[next(rows("orders")), 2]')
    assert model_diff(project, "last").titles == [["the use of rows changed"]]


def test_a_request_that_would_have_the_provider_act_outside_is_refused(project, model):
    agent = """
        import os, httpx2
        body = {"model": "old", "input": "Go", "tools": [{"type": "mcp", "server_label": "shop"}]}
        httpx2.post(os.environ["OPENAI_BASE_URL"] + "/responses", json=body, verify=False)
    """
    project.write("agent.py", agent)
    project.record()
    done = model_diff(project, "last", "--", "python", "agent.py", expect=7)
    assert ("a remote MCP server" in done.traces[0]["problem"], len(model.requests)) == (True, 1)


def test_the_control_sends_no_credential_to_a_host_that_only_the_trace_names(project, model, other):
    project.write("agent.py", AGENT)
    other.script = playing(lambda *_: [[refund(20)]])
    project.record("a", env={"OPENAI_BASE_URL": f"{other.url}/v1"})
    other.requests.clear()
    model.script = playing(lambda *_: [[refund(200)]])
    [finding] = model_diff(project, "last", "--fail-on", "behavioural", expect=5).traces[0]["findings"]
    assert (finding["control"]["verdict"], other.requests, len(model.requests)) == ("not run", [], 1)
    assert other.url in finding["control"]["note"]


def test_a_server_that_answers_for_any_name_with_the_new_model_makes_no_noise(project, model):
    def answering(name, amount):
        call = {"id": "c", "function": {"name": "refund", "arguments": json.dumps(refund(amount)[1])}}
        choices = [{"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}]
        return playing(lambda *_: [Raw(json.dumps({"model": name, "choices": choices}).encode())])

    project.write("agent.py", AGENT)
    model.script = answering("old", 20)
    project.record("a")
    model.script = answering("new", 200)
    assert model_diff(project, "last", "--model", "new").titles == [["refund.amount changed"]]


def test_model_calls_inside_a_tool_are_not_exercised_until_it_is_entered(project, model):
    expert = (
        '@pramana.tool\ndef expert(): return ask([{"role": "user", "content": "inner"}])["content"]\n\n@pramana.run'
    )
    project.write("agent.py", AGENT.replace("@pramana.run", expert))
    inner = {"old": '{"fraud": false}', "new": '{"fraud": true}'}
    model.script = playing(lambda name, ticket: [inner[name]] if ticket == "inner" else [Say(calls=[("expert", {})])])
    project.record("a")
    gate = "last", "--model", "new", "--fail-on", "behavioural"
    done = model_diff(project, *gate, expect=7)
    assert done.report["not_exercised"] == {"old inside expert": 1}
    project.edit("agent.py", "@pramana.tool\ndef expert", "@pramana.tool(enter=True)\ndef expert")
    project.record("a")
    assert model_diff(project, *gate, expect=5).titles == [["output.fraud changed"]]


def test_a_run_inside_the_run_leaves_the_gate_shut_unless_it_is_selected_too(project, model):
    outer = "@pramana.run\ndef day():\n    return notify('open'), handle('a')\n\nday()\n"
    project.write("agent.py", AGENT.partition("if __name__")[0] + outer)
    project.record()
    gate = "--fail-on", "behavioural", "--", "python", "agent.py"
    done = model_diff(project, "--name", "day", *gate, expect=7)
    assert done.report["not_exercised"] == {"old inside the run handle": 1}
    day, _ = model_diff(project, "--all", *gate, expect=None).traces
    assert (day["name"], day["problem"], day["not_exercised"]) == ("day", "", [])


def test_a_provider_is_reached_by_name_and_over_tls(project, model):
    make = "req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    project.run("openssl", *make.split(), "-keyout", "tls.key", "-out", "tls.crt")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(project.path / "tls.crt", project.path / "tls.key")
    model.socket = context.wrap_socket(model.socket, server_side=True)
    agent = f"""
        import asyncio, ssl, httpx2
        url, body = "https://localhost:{model.server_port}/v1/chat/completions", dict(model="old", messages=[])
        trusted = ssl.create_default_context(cafile="tls.crt")
        httpx2.post(url, json=body, verify=trusted)
        asyncio.run(httpx2.AsyncClient(verify=trusted).post(url, json=body))
    """
    project.write("agent.py", agent)
    project.record()
    done = model_diff(project, "last", "--model", "new", "--fail-on", "behavioural", "--", "python", "agent.py")
    assert [seen.json["model"] for seen in model.requests] == ["old", "old", "new", "new"]
    assert counts(done.report) == {"cosmetic": 2, "unchanged": 1}


def test_without_seccomp_pythons_own_sockets_are_still_stopped(project, model, other):
    program = """
        import pathlib, sys, urllib.request
        from pramana_replayer.compare.live.sandbox import Network, allowed_host

        Network(pathlib.Path(), [allowed_host(sys.argv[1])], print).close()
        for url in sys.argv[1:]:
            urllib.request.urlopen(url, b"{}")
    """
    model.script = other.script = lambda _: Raw(b"{}")
    done = project.run("python", project.write("closed.py", program), model.url, other.url, expect=1)
    assert (len(model.requests), other.requests, done.stdout) == (1, [], other.url.removeprefix("http://") + "\n")
