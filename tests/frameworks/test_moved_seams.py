"""Libraries change under a recorder. That must be loud, and must never reach the agent."""

import json

import pytest

from support.model import Raw

# Stand-ins for versions in which a name that an instrumentor needs has gone: (file, its text, what the warning names).
MOVED = [
    ("langchain_core/tools/base.py", "class BaseTool: run = arun = _run = _arun = print", "_filter_injected_args"),
    ("langgraph/checkpoint/base/id.py", "", "uuid6"),
    ("pydantic_ai/toolsets.py", "class FunctionToolset:\n def call_tool(self, call): ...", "no parameter name"),
    ("pydantic_ai/_uuid.py", "", "uuid7"),
    ("agents.py", "__all__ = ['Runner']", "agents.tool"),
    ("mcp/client/session.py", "class ClientSession: ...", "send_request"),
    ("httpx.py", "class Request:\n def __init__(self, *_, **__): self.url = ''", "_uri_reference"),
    ("uuid_utils.py", "", "uuid1"),
    ("uvicorn/config.py", "class Config: ...", "load"),
    ("gunicorn/workers/base.py", "class Worker: ...", "load_wsgi"),
    ("flask/app.py", "class Flask: ...", "__call__"),
]
TOOL = "import pramana\nprint(pramana.tool(lambda: 'the agent goes on')())\n"


def install(project, file, text):
    parts = file.split("/")
    for depth in range(1, len(parts)):
        project.write(f"site-packages/{'/'.join(parts[:depth])}/__init__.py", "")
    project.write(f"site-packages/{file}", text)
    project.env["PYTHONPATH"] = str(project.path / "site-packages")
    return file.removesuffix(".py").replace("/", ".")


def test_a_seam_that_has_moved_gives_one_warning_and_a_gap(project):
    modules = [install(project, file, text) for file, text, _ in MOVED]
    project.write("agent.py", f"import {', '.join(modules)}\n{TOOL}")
    done = project.record()
    assert done.stdout == "the agent goes on\n"
    warnings, gaps = done.stderr.splitlines(), [gap.detail for gap in project.trace().gaps]
    assert len(warnings) == len(gaps) == len(MOVED)
    for module, (*_, name), warning, gap in zip(modules, MOVED, warnings, gaps, strict=True):
        assert f"this version of {module} is not supported" in warning
        assert name in warning
        assert gap in warning
    assert project.replay(expect=4).verdicts == ["incomplete"]


def test_a_whole_module_that_has_moved_does_too(project):
    install(project, "langchain_core/tools/moved.py", "")
    project.write("agent.py", f"import langchain_core\n{TOOL}")
    [warning] = project.record().stderr.splitlines()
    assert "langchain_core.tools.base is not supported" in warning
    assert project.traces()[0]["status"] == "incomplete"


def test_doctor_names_each_seam_that_has_moved_before_anything_is_recorded(project):
    modules = [install(project, file, text) for file, text, _ in MOVED]
    install(project, "starlette/routing.py", "")  # and no `applications`
    install(project, "django.py", "print('noise'); import a_dependency_that_is_absent")
    lines = project.pramana("doctor", expect=1).stdout.splitlines()
    failed = [line for line in lines if line.startswith("FAIL")]
    for module, (*_, name) in zip(modules, MOVED, strict=True):
        assert sum(f"this version of {module} is not supported" in line and name in line for line in failed) == 1
    assert sum("starlette.applications is not supported" in line for line in failed) == 1
    assert sum(line.startswith("note") and "django" in line and "that_is_absent" in line for line in lines) == 1
    assert not any("each seam is in place" in line for line in lines)


def test_an_applications_own_module_is_not_taken_for_the_framework(project):
    project.write("agents.py", "__all__ = ['Runner']\nRunner = object")
    project.write("agent.py", f"import agents\n{TOOL}")
    assert project.record().stderr == ""
    assert project.replay().verdicts == ["exact"]


@pytest.mark.parametrize("on_failure", ["raise", "pass"])
def test_an_sdk_that_moves_to_an_unhooked_client_fails_the_replay(project, model, on_failure):
    body = json.dumps({"model": "m", "messages": []}).encode()
    install(project, "sdk.py", f"import httpx2\ndef ask(url): httpx2.post(url, content={body})")
    call = f"sdk.ask('{model.url}/v1/chat/completions')"
    project.write("agent.py", f"import sdk\ntry:\n    {call}\nexcept OSError:\n    {on_failure}\n")
    project.record()
    install(project, "sdk.py", f"from urllib.request import urlopen\ndef ask(url): urlopen(url, {body})")
    [replayed] = project.replay(expect=1).traces
    assert (replayed["verdict"], len(model.requests)) == ("diverged", 1)
    assert "through requests, urllib or boto3" in json.dumps(replayed["divergences"])


HOMEMADE = """
    import socket
    def post(url):
        with socket.create_connection(("127.0.0.1", url.rpartition(":")[2])) as sock:
            sock.sendall(b"POST /v1/responses HTTP/1.1\\r\\nAccept: */*\\r\\nHost: 127.0.0.1\\r\\n\\r\\n")
            sock.recv(1)
"""
CLIENTS = {
    "requests": "requests.post(url + '/v1/chat/completions', json=body)",
    "boto3": "boto3.client('bedrock-runtime', 'eu-west-1', endpoint_url=url).invoke_model(modelId='m', body=b'{}')",
    "aiohttp": "asyncio.run(post('/v1beta/models/m:generateContent'))",
    "homemade": "homemade.post(url)",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_model_call_through_another_client_is_a_gap_unless_it_is_in_a_tool(project, model, needs, client):
    install(project, "homemade.py", HOMEMADE)
    needs(*{client} - {"homemade"})
    model.script = lambda seen: Raw(b"{}")
    project.write(
        "agent.py",
        f"""
        import asyncio, sys, urllib.request, {client}, pramana
        url, body = "{model.url}", {{"model": "m"}}
        async def post(path):
            async with aiohttp.ClientSession(url) as session, session.post(path, json=body): pass
        def ask():
            {CLIENTS[client]}
        if sys.argv[1] == "tool":
            pramana.tool(ask)()
            urllib.request.urlopen(url + "/v1/messages", b"")  # which may well be the application's own
        else:
            ask()
        """,
    )
    project.env |= {"AWS_ACCESS_KEY_ID": "not-a-real-key", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret"}
    assert (project.record("tool").stderr, project.traces()[0]["status"]) == ("", "complete")
    [warning] = project.record("bare").stderr.splitlines()
    assert client in warning and "127.0.0.1" in warning
    assert [(step.start.kind, step.site.module) for step in project.trace().steps] == [("model", "agent")]
    assert (project.replay(expect=4).verdicts, len(model.requests)) == (["incomplete"], 3)
    assert "make the call in a tool" in project.pramana("trace", "show", "last").stdout
    project.pramana("model-diff", "last", "--fail-on", "behavioural", "--", "python", "agent.py", expect=7)


def test_a_model_call_over_tls_a_websocket_or_grpc_is_a_gap(project, needs):
    needs("websockets", "aiohttp")
    certificate = ("-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=x", "-keyout", "key.pem", "-out", "cert.pem")
    project.run("openssl", "req", *certificate)
    project.write(
        "agent.py",
        """
        import asyncio, concurrent.futures, contextlib, ssl, aiohttp, grpc, websockets.asyncio.client as client
        import websockets.asyncio.server, websockets.sync.client
        theirs, ours = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl._create_unverified_context()
        theirs.load_cert_chain("cert.pem", "key.pem")
        server = grpc.server(concurrent.futures.ThreadPoolExecutor())
        address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()

        def talk(url):
            with websockets.sync.client.connect(url, ssl=ours): pass

        async def main():
            async with websockets.asyncio.server.serve(lambda c: c.wait_closed(), "127.0.0.1", 0, ssl=theirs) as live:
                url = f"wss://127.0.0.1:{live.sockets[0].getsockname()[1]}"
                for path in ("/v1/realtime?model=m", "/prices"):
                    async with client.connect(url + path, ssl=ours): pass
                    await asyncio.to_thread(talk, url + path)
                    async with aiohttp.ClientSession() as session, session.ws_connect(url + path, ssl=ours): pass
            for method in ("/xai_api.Chat/GetCompletion", "/shop.Prices/Predict"):
                with contextlib.suppress(grpc.RpcError):
                    grpc.insecure_channel(address).unary_unary(method).with_call(b"")
                with contextlib.suppress(grpc.RpcError):
                    await grpc.aio.insecure_channel(address).unary_unary(method)(b"")

        asyncio.run(main())
        """,
    )
    warnings = project.record().stderr
    assert "through a WebSocket" in warnings and "through gRPC" in warnings
    trace = project.trace()
    assert [step.start.name for step in trace.steps] == ["realtime"] * 3 + ["GetCompletion"] * 2
    assert (trace.status, len(trace.gaps)) == ("incomplete", 5)


def test_a_tool_schema_built_from_a_set_replays_in_a_new_process(project, model):
    project.write(
        "agent.py",
        """
        import os, httpx2
        colours = list({f"colour {number}" for number in range(30)})
        tools = [{"type": "function", "function": {"name": "paint", "parameters": {"enum": colours}}}]
        httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json={"model": "m", "tools": tools})
        """,
    )
    project.record()
    assert project.replay(env={"PYTHONHASHSEED": "1"}).verdicts == ["exact"]
