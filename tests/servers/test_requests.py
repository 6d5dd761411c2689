"""Real servers, recorded with no code change, and their requests replayed one at a time."""

import inspect
import json
import os
import random
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest
import starlette.routing

from support.data import missing
from support.model import Raw, Say, render

FASTAPI = """
    import os, time, uuid
    from contextlib import asynccontextmanager
    from fastapi import BackgroundTasks, Cookie, Depends, FastAPI, Header, HTTPException, Request
    from fastapi.middleware.gzip import GZipMiddleware
    from fastapi.responses import StreamingResponse
    from fastapi.security import HTTPBasic
    from pydantic import BaseModel
    import httpx2
    from agent import *

    @asynccontextmanager
    async def lifespan(app):
        yield {"motto": look_up("motto"), "started": time.time()}
        notify("shutting down")

    app = FastAPI(lifespan=lifespan)
    app.add_middleware(GZipMiddleware, minimum_size=300)

    class Question(BaseModel):
        text: str

    @app.get("/health")
    def health():
        return time.time()

    @app.post("/orders/{order}")
    async def order(order: str, question: Question, request: Request, tasks: BackgroundTasks):
        tasks.add_task(notify, order)
        prompt = f"{question.text} {look_up(order)} {request.state.motto} {request.state.started} {uuid.uuid4()}"
        return {"answer": await aask(prompt), "order": order}

    @app.get("/stream")
    async def stream():
        async def pieces():
            async with httpx2.AsyncClient(verify=TLS) as own:
                async with own.stream("POST", URL, json=request("stream", stream=True)) as reply:
                    async for line in reply.aiter_lines():
                        yield line + "\\n"
        return StreamingResponse(pieces(), media_type="text/event-stream")

    @app.get("/private")
    def private(api_key: str, keyword: str, request: Request, sid=Cookie(), authorization=Header(), x_acme=Header()):
        if request.headers["x-api-key"] != os.environ["APP_API_KEY"]:
            raise HTTPException(403)
        user = user_of(api_key, sid, authorization, x_acme)
        return ask(f"{user} {keyword} {request.headers['x-tenant-id']} {request.cookies['theme']}")

    @app.get("/basic")
    def basic(given=Depends(HTTPBasic())):
        return user_of({"user": given.username, "password": given.password})

    @app.post("/late")
    async def late(request: Request):
        look_up("first")
        return await aask((await request.body()).decode() if request.query_params.get("read") else "unread")

    @app.get("/crash")
    def crash():
        raise LookupError(look_up("crash"))
"""
FLASK = """
    import io, os, uuid
    from flask import Flask, Response, abort, request as incoming, send_file
    from agent import *

    app = Flask(__name__)

    @app.get("/health")
    def health():
        return "fine"

    @app.post("/orders/<order>")
    def order(order):
        answer = ask(f"{incoming.json['text']} {look_up(order)} {uuid.uuid4()}")
        response = app.json.response(answer=answer, order=order)
        response.call_on_close(lambda: notify(order))
        return response

    @app.get("/stream")
    def stream():
        def pieces():
            with client.stream("POST", URL, json=request("stream", stream=True)) as reply:
                for line in reply.iter_lines():
                    yield line + "\\n"
        return Response(pieces(), mimetype="text/event-stream")

    @app.get("/private")
    def private():
        headers, cookies = incoming.headers, incoming.cookies
        if headers["x-api-key"] != os.environ["APP_API_KEY"]:
            abort(403)
        user = user_of(incoming.args["api_key"], cookies["sid"], headers["authorization"], headers["x-acme"])
        return ask(f"{user} {incoming.args['keyword']} {headers['x-tenant-id']} {cookies['theme']}")

    @app.get("/basic")
    def basic():
        return user_of({"user": incoming.authorization.username, "password": incoming.authorization.password})

    @app.post("/late")
    def late():
        look_up("first")
        return ask(incoming.get_data(as_text=True) if incoming.args.get("read") else "unread")

    @app.get("/crash")
    def crash():
        raise LookupError(look_up("crash"))
"""
DJANGO = """
    import json
    from django.conf import settings
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
    from django.core.asgi import get_asgi_application
    from django.core.wsgi import get_wsgi_application
    from django.http import JsonResponse
    from django.urls import path
    from agent import *

    def order(request, order):
        return JsonResponse({"answer": ask(json.loads(request.body)["text"] + look_up(order)), "order": order})

    urlpatterns = [path("health", lambda request: JsonResponse({})), path("orders/<order>", order)]
    asgi, wsgi = get_asgi_application(), get_wsgi_application()
"""
STARLETTE = """
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.middleware.base import BaseHTTPMiddleware
    from starlette.responses import JSONResponse
    from starlette.routing import Route
    from agent import *

    async def order(request):
        order = request.path_params["order"]
        return JSONResponse({"answer": await aask((await request.json())["text"] + look_up(order)), "order": order})

    routes = [Route("/health", lambda request: JSONResponse({})), Route("/orders/{order}", order, methods=["POST"])]
    app = Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=lambda r, go_on: go_on(r))])
"""
OTHERS = """
    from agent import *

    def answer(order, body):
        return {"answer": ask(body["text"] + look_up(order)), "order": order}

    def with_litestar():
        from litestar import Litestar, get, post

        @post("/orders/{order:str}")
        async def order(order: str, data: dict) -> dict:
            return answer(order, data)

        @get("/health")
        async def health() -> dict:
            return {}

        return Litestar([order, health])

    def with_quart():
        from quart import Quart, request

        app = Quart(__name__)
        app.get("/health")(lambda: {})

        @app.post("/orders/<order>")
        async def order(order):
            return answer(order, await request.get_json())

        return app

    def with_falcon():
        import falcon

        class Orders:
            def on_post(self, request, response, order):
                response.media = answer(order, request.media)

        app = falcon.App()
        app.add_route("/orders/{order}", Orders())
        app.add_sink(lambda *_: None, "/health")
        return app

    def with_async_falcon():
        import falcon.asgi

        class Orders:
            async def on_get(self, request, response): ...

            async def on_post(self, request, response, order):
                response.media = answer(order, await request.get_media())

        app = falcon.asgi.App()
        app.add_route("/orders/{order}", Orders())
        app.add_route("/health", Orders())
        return app

    def with_bottle():
        from bottle import Bottle, request

        app = Bottle()
        app.get("/health")(lambda: {})
        app.post("/orders/<order>")(lambda order: answer(order, request.json))
        return app

    app = with_FRAMEWORK()
"""
BARE = """
    import json
    from agent import *

    def answer(path, body):
        order = path.rpartition("/")[2]
        return json.dumps(body and {"answer": ask(json.loads(body)["text"] + look_up(order)), "order": order} or {})

    async def asgi(scope, receive, send):
        assert scope["type"] == "http"
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": answer(scope["path"], body).encode()})

    def wsgi(environ, start_response):
        start_response("200 OK", [])
        return [answer(environ["PATH_INFO"], environ["wsgi.input"].read()).encode()]
"""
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
def test_other_applications_and_servers(project, serve, complete, replays, app, command, name):
    if app is DJANGO and not find_spec("django"):
        missing("Django")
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
    project, serve, complete, replays, framework, server, route
):
    if not find_spec(package := framework.removeprefix("async_")):
        missing(package)
    project.write("app.py", OTHERS.replace("FRAMEWORK", framework))
    with serve(f"{server} app:app") as client:
        order(client, 1)
        order(client, 2)
        traces = complete(2)
    assert [(trace["name"], trace["steps"]) for trace in traces] == [(f"POST /orders/{route}", 2)] * 2
    assert replays(traces[:1]).verdicts == ["exact"]


@pytest.mark.parametrize(("framework", "keyword"), [("falcon", "env"), ("bottle", "environ")])
def test_a_middleware_may_call_a_framework_by_its_own_keywords(project, serve, complete, framework, keyword):
    if not find_spec(framework):
        missing(framework)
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
