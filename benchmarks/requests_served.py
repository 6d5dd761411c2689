"""What recording adds to one request, in CPU time: python benchmarks/requests_served.py

The applications are called in-process, as a server would call them, so that no socket is in the figures.
"""

import asyncio
import io
import json
import subprocess
import sys
import time

from harness import environment, scratch
from prose import passages

REQUESTS = 2000
BODIES = {"1 KB": 1_000, "1 MB": 1_000_000}
HEADERS = {
    "host": "shop.example",
    "user-agent": "Mozilla/5.0",
    "accept": "*/*",
    "content-type": "application/json",
    "authorization": "Bearer 0123456789abcdef0123456789abcdef",
    "cookie": "sid=fedcba9876543210; theme=dark",
}


def applications():
    import flask
    from starlette.applications import Starlette
    from starlette.responses import PlainTextResponse
    from starlette.routing import Route

    import pramana

    pramana.instrument()
    tool = pramana.tool(lambda size: size)

    def answer(path, body):
        return str(tool(len(body)) if path == "step" else 0)

    async def view(request):
        return PlainTextResponse(answer(request.path_params["path"], await request.body()))

    wsgi = flask.Flask(__name__)
    wsgi.add_url_rule("/<path>", view_func=lambda path: answer(path, flask.request.data), methods=["POST"])
    return Starlette(routes=[Route("/{path}", view, methods=["POST"])]), wsgi


async def call_asgi(app, path, body):
    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        assert message.get("status", 200) == 200

    headers = [
        (name.encode(), value.encode()) for name, value in (HEADERS | {"content-length": str(len(body))}).items()
    ]
    await app({"type": "http", "method": "POST", "path": path, "query_string": b"", "headers": headers}, receive, send)


async def call_wsgi(app, path, body):
    def start_response(status, headers):
        assert status == "200 OK"

    environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in HEADERS.items()}
    environ |= {"REQUEST_METHOD": "POST", "PATH_INFO": path, "CONTENT_LENGTH": str(len(body))}
    response = app(environ | {"wsgi.input": io.BytesIO(body), "wsgi.url_scheme": "http"}, start_response)
    list(response)
    response.close()


async def microseconds():
    found = {}
    for protocol, app, call in zip(("ASGI", "WSGI"), applications(), (call_asgi, call_wsgi), strict=True):
        for path, what in (("/none", "no step"), ("/step", "one step")):
            for label, size in BODIES.items():
                count, body = REQUESTS if size < 10_000 else 40, next(passages(size)).encode()
                await call(app, path, body)
                started = time.process_time()
                for _ in range(count):
                    await call(app, path, body)
                found[f"{protocol}, {what}, {label}"] = (time.process_time() - started) / count * 1e6
    return found


def measure():
    """Microseconds added to a request, with the shipping of its trace as far as that keeps up."""
    with scratch() as store:
        off, on = (
            json.loads(subprocess.check_output([sys.executable, __file__, "worker"], env=environment(**variables)))
            for variables in ({"PRAMANA_RECORD": "0"}, {"PRAMANA_STORE": store})
        )
    return {case: round(on[case] - off[case]) for case in on}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(microseconds()) if sys.argv[1:] else measure(), indent=1))
