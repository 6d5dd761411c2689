"""Real servers, recorded with no code change, and their requests replayed one at a time."""

import inspect
import json
import os
import random
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest
import starlette.routing

from support.model import Raw, Say, render
from support.web_apps import BARE, DJANGO, FASTAPI, FLASK, OTHERS, STARLETTE

UVICORN = "uvicorn --port {port} --no-access-log"
GUNICORN = "gunicorn --bind 127.0.0.1:{port} --no-control-socket"
HYPERCORN = "hypercorn --workers 0 --bind 127.0.0.1:{port}"
WAITRESS = "waitress-serve --listen 127.0.0.1:{port}"
SECRETS = {
    "api_key": "query-7f3a9c1e55",
    "sid": "cookie-d41d8cd98f",
    "bearer": "bearer-9e107d9d37",
    "x-acme": "header-e4d909c290",
    "APP_API_KEY": "shared-45c48cce2e",
    "password": "hunter2",
}
OTEL_TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def order(client, number, **options):
    reply = client.post(f"/orders/o{number}", json={"text": f"question {number} "}, **options).json()
    assert reply["order"] == f"o{number}"
    assert reply["answer"].startswith(f"re: question {number} ")


@pytest.mark.parametrize(
    ("app", "command"),
    [
        (FASTAPI, f"{UVICORN} --workers 2 --loop asyncio app:app"),
        (FASTAPI, f"{UVICORN} --loop uvloop app:app"),
        (FLASK, f"{GUNICORN} --workers 2 --threads 100 app:app"),
    ],
    ids=["uvicorn workers", "uvloop", "gunicorn"],
)
def test_concurrent_requests_each_have_a_trace_that_replays_alone(
    project, model, serve, complete, replays, app, command
):
    """PRAMANA_TEST_ALL=1 replays all 200."""
    project.write("app.py", app)
    arrived, many = threading.Semaphore(0), threading.Event()

    def script(seen):
        arrived.release()
        many.wait(60)
        return "re: " + seen.json["messages"][0]["content"]

    model.script = script
    with serve(command) as client, ThreadPoolExecutor(200) as pool:
        answers = [pool.submit(order, client, number) for number in range(200)]
        assert all(arrived.acquire(timeout=60) for _ in range(100))  # all in the middle of a model call at once
        many.set()
        for answer in answers:
            answer.result()
        traces = complete(200)
    assert {trace["steps"] for trace in traces} == {3}
    with project.store() as store:
        for trace in (store.trace(trace["id"]) for trace in traces):
            name = trace.input.tree()["path"].rpartition("/")[2]
            assert [trace.steps[0].input.tree(), trace.steps[2].input.tree()] == [{"order": name}, {"text": name}]
    sample = traces if os.environ.get("PRAMANA_TEST_ALL") else random.Random(0).sample(traces, 2)
    assert replays(sample, timeout=900).verdicts == ["exact"] * len(sample)


@pytest.mark.parametrize(
    ("app", "command", "route"),
    [(FASTAPI, f"{UVICORN} app:app", "{order}"), (FLASK, f"{GUNICORN} --threads 4 app:app", "<order>")],
    ids=["asgi", "wsgi"],
)
def test_every_kind_of_request(project, model, serve, complete, replays, app, command, route):
    project.write("app.py", app)
    echo, step_taken = model.script, threading.Event()
    with serve(command, {"APP_API_KEY": SECRETS["APP_API_KEY"], "PRAMANA_KEEP": "Theme"}) as client:
        order(client, "1" * 300, headers={"traceparent": f"00-{OTEL_TRACE}-00f067aa0ba902b7-00"})
        assert client.get("/crash").status_code == 500
        headers = {"authorization": f"Bearer {SECRETS['bearer']}", "x-acme": SECRETS["x-acme"], "x-tenant-id": "t1"}
        headers |= {"x-api-key": SECRETS["APP_API_KEY"], "cookie": f"sid={SECRETS['sid']}; theme=dark"}
        reply = client.get(f"/private?keyword=shoes&api_key={SECRETS['api_key']}", headers=headers)
        assert "re: ada shoes t1 dark" in reply.text
        assert "ada" in client.get("/basic", auth=("lovelace", SECRETS["password"])).text

        def body():
            """Its end is held back until the application has taken a step, so reading it ahead would hang."""
            yield b"first half, "
            while "first" not in json.dumps([s.input.tree() for s in project.trace().steps[:1]]):
                step_taken.wait(0.1)
            yield b"second half"

        assert "re: first half, second half" in client.post("/late?read=1", content=body()).text
        assert "re: unread" in client.post("/late", content=b"never looked at").text

        def held_open(seen):
            first, *rest = render(seen, Say("a streamed answer")).body
            yield first
            assert step_taken.wait(60)
            yield from rest

        model.script = lambda seen: Raw(held_open(seen), content_type="text/event-stream")
        with client.stream("GET", "/stream") as reply:
            lines = reply.iter_lines()
            assert next(lines).startswith("data: ")
            step_taken.set()
            assert "data: [DONE]" in list(lines)
        model.script = echo
        traces = complete(7)

    by_name = {trace["name"]: trace for trace in traces}
    names = {"GET /crash", "GET /private", "GET /basic", "POST /late", "GET /stream", f"POST /orders/{route}"}
    assert set(by_name) == names
    ordered = by_name[f"POST /orders/{route}"]
    assert ordered["otel_trace_id"] == OTEL_TRACE
    stored = project.stored_bytes()
    basic = b64encode(f"lovelace:{SECRETS['password']}".encode()).decode()
    assert [secret for secret in (*SECRETS.values(), basic, "never looked at") if secret.encode() in stored] == []
    assert replays(traces).verdicts == ["exact"] * 7

    project.edit(
        "app.py", '"order": order}' if app is FASTAPI else "order=order", '"order": 0}' if app is FASTAPI else "order=0"
    )
    project.edit("app.py", 'get("read")', 'get("read", 1)')
    unread = next(t for t in traces if t["name"] == "POST /late" and not project.trace(t["id"]).input.tree()["query"])
    changed, reads_more = (replays([trace], expect=1).traces[0]["divergences"][0] for trace in (ordered, unread))
    assert changed["path"] == "result.body.order"
    assert "reads more of the request's body" in reads_more["reason"]


@pytest.mark.parametrize(
    ("app", "command"), [(FASTAPI, f"{UVICORN} app:app"), (FLASK, f"{GUNICORN} app:app")], ids=["asgi", "wsgi"]
)
def test_a_client_that_goes_away_does_so_in_the_replay_too(project, model, serve, complete, replays, app, command):
    project.write("app.py", app)
    over = threading.Event()

    def endless():
        while not over.wait(0.05):
            yield b'data: {"choices": []}\n\n'

    model.script = lambda seen: Raw(endless(), content_type="text/event-stream")
    with serve(command) as client:
        try:
            with client.stream("GET", "/stream") as reply:
                next(reply.iter_lines())
            traces = complete(1)
        finally:
            over.set()
    assert replays(traces).verdicts == ["exact"]


@pytest.mark.parametrize(
    ("app", "command", "name"),
    [
        (STARLETTE, f"{UVICORN} app:app", "POST /orders/{order}"),
        (DJANGO, f"{UVICORN} app:asgi", "POST /orders/<order>"),
        (DJANGO, f"{GUNICORN} --preload app:wsgi", "POST /orders/<order>"),
        (BARE, f"{UVICORN} app:asgi", "POST"),
        (BARE, f"{GUNICORN} app:wsgi", "POST"),
        (FLASK, "flask run --port {port} --app=app:app", "POST /orders/<order>"),
    ],
    ids=["starlette", "django asgi", "django wsgi", "bare asgi", "bare wsgi", "flask's own server"],
)
def test_other_applications_and_servers(project, serve, complete, replays, needs, app, command, name):
    if app is DJANGO:
        needs("django")
    project.write("app.py", app)
    with serve(command.replace(" --app=app:app", "")) as client:
        order(client, 1)
        traces = complete(1)
    is_untold = app is STARLETTE and '"route"' not in inspect.getsource(starlette.routing)  # as by older versions
    assert traces[0]["name"] == ("POST" if is_untold else name)
    assert replays(traces, command.rpartition(" ")[2].removeprefix("--app=")).verdicts == ["exact"]


@pytest.mark.parametrize(
    ("framework", "server", "route"),
    [
        ("litestar", HYPERCORN, "{order}"),
        ("quart", HYPERCORN, "<order>"),
        ("async_falcon", HYPERCORN, "{order}"),
        ("falcon", WAITRESS, "{order}"),
        ("bottle", WAITRESS, "<order>"),
    ],
    ids=lambda value: value.split()[0],
)
def test_other_frameworks_under_a_server_that_is_not_caught(
    project, serve, complete, replays, needs, framework, server, route
):
    needs(framework.removeprefix("async_"))
    project.write("app.py", OTHERS.replace("FRAMEWORK", framework))
    with serve(f"{server} app:app") as client:
        order(client, 1)
        order(client, 2)
        traces = complete(2)
    assert [(trace["name"], trace["steps"]) for trace in traces] == [(f"POST /orders/{route}", 2)] * 2
    assert replays(traces[:1]).verdicts == ["exact"]


@pytest.mark.parametrize(("framework", "keyword"), [("falcon", "env"), ("bottle", "environ")])
def test_a_middleware_may_call_a_framework_by_its_own_keywords(project, serve, complete, needs, framework, keyword):
    needs(framework)
    project.write("app.py", OTHERS.replace("FRAMEWORK", framework))
    project.write(
        "outer.py",
        f"""
        import app

        def middleware(environ, start_response):
            return app.app(start_response=start_response, {keyword}=environ)
        """,
    )
    with serve(f"{WAITRESS} outer:middleware") as client:
        order(client, 1)
        assert [trace["steps"] for trace in complete(1)] == [2]
