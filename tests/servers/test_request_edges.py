"""What one request must not do to another, and bodies and callers of unusual kinds."""

import gzip

import pytest

from pramana.inbound.credentials import Credentials

APP = """
    import asyncio, gzip
    from fastapi import FastAPI, Request, Response
    from fastapi.responses import RedirectResponse
    from starlette.applications import Starlette
    from starlette.responses import PlainTextResponse
    from starlette.routing import Route
    from agent import *

    app = FastAPI()
    app.mount("/inner", Starlette(routes=[Route("/ask", lambda request: PlainTextResponse(look_up("mounted")))]))

    @app.get("/health")
    def health(): ...

    @app.get("/relay")
    def relay(request: Request):
        look_up({"Authorization": request.headers["authorization"]})

    @app.get("/verdict")
    async def verdict():
        return await aask("approved " + look_up("approved"))

    @app.post("/upload")
    async def upload(request: Request):
        body = await request.body()
        look_up(len(body) > 9)
        return RedirectResponse("/next?token=redirect-0123456789&page=2")

    @app.post("/zipped")
    async def zipped(request: Request):
        return await aask(gzip.decompress(await request.body()).decode())

    @pramana.run
    async def handle(token):
        return await aask(look_up(token))

    @app.get("/function")
    async def function(token: str):
        return await handle(token)

    @app.get("/forget")
    async def forget():
        async def later():
            await released.wait()
            notify("later")
        app.state.task = asyncio.create_task(later())
        return look_up("now")

    released = asyncio.Event()

    @app.get("/release")
    async def release():
        released.set()
        await app.state.task
"""


def test_requests_of_unusual_kinds(project, serve, complete, replays):
    project.write("app.py", APP)
    project.write("redact.py", "def hide(text): return text.replace('ada@example.com', '<mail>')")
    redact = {"PRAMANA_REDACT": "redact:hide"}
    with serve("uvicorn --port {port} app:app", redact) as client:
        client.get("/health", headers={"cookie": "poison=approved"})
        client.get("/relay", headers={"authorization": "Bearer approved"})
        assert "re: approved approved" in client.get("/verdict").text
        assert client.get("/inner/ask").text.startswith("mounted")
        assert client.post("/upload", content=iter([b"ada@exam", b"ple.com", bytes(range(256)) * 5000])).is_redirect
        zipped = gzip.compress(b"from ada@example.com")
        assert "from ada@" in client.post("/zipped", content=zipped, headers={"content-encoding": "gzip"}).text
        assert "function-0123456789" in client.get("/function?token=function-0123456789").text
        client.get("/forget"), client.get("/release")
        requests = complete(6)
    others = {trace["name"]: trace for trace in project.traces() if trace not in requests}
    assert others.keys() == {"handle", "background"}
    stored = project.stored_bytes()
    assert [
        text for text in (b"ada@example.com", b"redirect-0123456789", b"function-0123456789") if text in stored
    ] == []
    assert replays(requests, env=redact).verdicts == ["exact"] * 6
    assert replays([others["handle"]], "app:handle", env=redact).verdicts == ["exact"]


def test_a_body_past_the_limit_is_a_gap_only_if_the_request_takes_a_step(project):
    project.write(
        "agent.py",
        """
        import io, flask, pramana
        app, note = flask.Flask(__name__), pramana.tool(lambda: None)

        @app.post("/<step>")
        def upload(step):
            size = len(flask.request.data)
            return f"{size} {step == 'yes' and note()}"

        for step in ("no", "yes"):
            print(app.test_client().post(step, data=bytes(65 << 20)).text)
        """,
    )
    assert project.record().stdout == f"{65 << 20} False\n{65 << 20} None\n"
    [trace] = project.traces()
    assert (trace["name"], trace["status"]) == ("POST /<step>", "incomplete")
    assert "the request's body: it is past the limit of 64 MiB" in project.trace().gaps[0].detail


def test_a_body_is_recorded_however_it_is_read(project):
    project.write(
        "agent.py",
        """
        import io, flask, pramana
        app, note = flask.Flask(__name__), pramana.tool(lambda text: text)

        class Keywords(io.BytesIO):  # as gunicorn's takes them
            def read(self, size=None): return super().read(size)

        @app.post("/<how>")
        def upload(how):
            body = flask.request.environ["wsgi.input"]
            ways = {"lines": lambda: next(body) + next(body), "text": lambda: io.TextIOWrapper(body).readline()}
            return note(ways.get(how, lambda: body.read(size=4 if how == "keyword" else 2))())

        if __name__ == "__main__":
            for how in ("lines", "text", "keyword", "part"):
                print(app.test_client().post(how, input_stream=Keywords(b"a\\nb\\n")).data)
        """,
    )
    assert project.record().stdout.split() == [r"b'a\nb\n'", r"b'a\n'", r"b'a\nb\n'", r"b'a\n'"]
    assert project.replay("--all", "--entry", "agent:app").verdicts == ["exact"] * 4


def test_an_entry_is_an_application_or_its_factory(project):
    project.write(
        "agent.py",
        """
        import flask, pramana
        echo = pramana.tool(lambda text: text)

        def create_app(config=None):
            app = flask.Flask(__name__)
            app.add_url_rule("/", view_func=lambda: echo("text"))
            return app

        if __name__ == "__main__":
            create_app().test_client().get("/").text
        """,
    )
    project.record()
    assert project.replay("last", "--entry", "agent:create_app").verdicts == ["exact"]
    done = project.replay("last", "--entry", "agent:echo", expect=2)
    assert "this trace is of a request, so --entry must name the WSGI application" in done.stderr


@pytest.mark.parametrize(
    ("name", "value", "kept"),
    [
        ("authorization", "Bearer abc", "Bearer [[credential]]"),
        ("authorization", "onlyatoken", "[[credential]]"),
        ("authorization", "Basic c2tfbGl2ZTo=", "Basic [[credential]]:"),  # a key as the user name
        ("authorization", "Basic ???", "Basic [[credential]]"),
        ("cookie", 'a=1; b="x=y"; bare;; theme=dark', "a=[[credential]]; b=[[credential]];[[credential]];; theme=dark"),
        ("referer", "https://example.com/reset/abc", "[[credential]]"),
        ("x-session-id", "s1", "[[credential]]"),
        ("x-request-id", "r1", "r1"),
        ("accept-language", "de", "de"),
    ],
)
def test_headers(name, value, kept):
    assert Credentials(["theme"]).request_headers([(name, value)]) == {name: kept}


def test_query():
    query = "author=Woolf&API%5FKEY=a%2Bb&keyword=x&flag&access_token=&code=US"
    assert Credentials(["code"]).query(query) == query.replace("a%2Bb", "[[credential]]")
