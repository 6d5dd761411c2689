"""The same shop in each web framework. Each imports the `agent` module that the `serve` fixture writes."""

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
