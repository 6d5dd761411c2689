"""A service as teams write them: middleware, a token, SQLite, and a tracer provider of its own."""

import sqlite3
from contextlib import closing

import pytest

from pramana_exporter.store import Filter
from pramana_replayer.child.databases import LARGEST_COPY
from support.comparing import model_diff

APP = """
    import logging, os, socket, sqlite3
    from fastapi import Depends, FastAPI, Header, HTTPException, Request
    from fastapi.concurrency import run_in_threadpool
    from opentelemetry import propagate, trace
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
    import pramana
    from agent import aask, notify

    class Watcher(SpanProcessor):
        def on_start(self, span, parent_context=None):
            span.get_span_context()

    def with_trace_id(record):
        record.trace_id = trace.get_current_span().get_span_context().trace_id
        return True

    def _filter_supported():  # LangChain's probe of socket options
        try:
            socket.socket().close()
        except OSError:
            pass

    _filter_supported()
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(Watcher())
    log = logging.getLogger("app")
    log.setLevel(os.environ.get("LEVEL", "ERROR"))
    log.addFilter(with_trace_id)
    app = FastAPI()

    @app.middleware("http")
    async def access_log(request, call_next):
        return await call_next(request)

    @pramana.tool
    def user_of(authorization=Header()):
        if not authorization.endswith("5d41402abc4b"):
            raise HTTPException(401)

    def unwrapped(authorization=Header()):
        return user_of.__wrapped__(authorization)

    @pramana.tool
    def save(answer): ...

    @app.get("/health")
    def health(): ...

    @pramana.tool
    def check(user, typed): ...

    @app.post("/login")
    async def login(request: Request):
        given = await (request.json() if "json" in request.headers["content-type"] else request.form())
        check(given["user"], given["newPassword"])

    @app.post("/chat", dependencies=[Depends(user_of)])
    async def chat():
        with trace.get_tracer("app").start_as_current_span("chat") as span:
            log.info("asked")
            propagate.inject(headers := {})
            notify(headers)
            answer = await aask("hello")
            await run_in_threadpool(save, answer)
            with sqlite3.connect("shop.db") as db:
                db.execute("insert into tickets values (?)", [answer])
            ids = span.get_span_context() if span.is_recording() else None
            return {"answer": answer, "trace": f"{ids.trace_id:032x}", "span": ids.span_id, "plan": "gold"}
"""


def tickets(project):
    with closing(sqlite3.connect(project.path / "shop.db")) as db:
        return db.execute("select count(*) from tickets").fetchone()[0]


def test_a_service_replays_and_compares_without_touching_its_database(project, model, serve, complete, replays):
    project.write("app.py", APP)
    with closing(sqlite3.connect(project.path / "shop.db")) as db:
        db.executescript("pragma journal_mode = wal; create table tickets (answer)")
    with serve("uvicorn app:app --port {port}", {"LEVEL": "INFO"}) as client:
        answers = [client.post("/chat", headers={"authorization": "Bearer 5d41402abc4b"}).json() for _ in range(4)]
        traces = complete(4)
    with project.store() as store:
        found = [one.id for answer in answers for one in store.find(Filter(otel_trace_id=answer["trace"]))]
    assert sorted(found) == sorted(trace["id"] for trace in traces)
    [saved] = [step for step in project.trace(traces[0]["id"]).steps if step.start.name == "save"]
    assert saved.site.function == "chat"
    assert replays(traces[:1]).verdicts == ["exact"]

    model.script = lambda seen: "other words"
    compared = model_diff(project, traces[0]["id"], "--entry", "app:app")
    assert compared.titles == [["save.answer changed"]]
    assert "--ignore save.answer" in compared.stderr
    compared = model_diff(project, traces[0]["id"], "--ignore", "save.answer", "--entry", "app:app")
    assert (compared.titles, compared.report["blocked"]) == ([[]], {})

    project.edit("app.py", '"gold"', '"basic"')
    changed = replays(traces, expect=1)
    assert changed.stderr.count('result.body.plan: recorded "gold", now "basic"') == 3
    assert [trace["id"][:12] in changed.stderr for trace in traces] == [True] * 4
    assert tickets(project) == 4

    project.pramana("baseline", "set", "chat", traces[0]["id"])
    assert "`baseline set`" in project.pramana("rebaseline", "chat", "--entry", "app:app", expect=1).stderr
    project.edit("app.py", "Depends(user_of)", "Depends(unwrapped)")
    assert "answered with status 401" in replays(traces[:1], expect=1).stderr


def test_a_password_in_a_body_is_not_recorded(project, serve, complete, replays):
    project.write("app.py", APP)
    forms = [{"user": "lovelace", "newPassword": password} for password in ('hunter2 "é" & more', "hunter2")]
    with serve("uvicorn app:app --port {port}") as client:
        for form in forms:
            for way in ({"json": form}, {"data": form}, {"data": form, "files": {"photo": b"x"}}):
                assert client.post("/login", **way).status_code == 200
        traces = complete(6)
    stored = project.stored_bytes()
    assert (b"hunter2" in stored, b"lovelace" in stored) == (False, True)
    assert replays(traces[:3]).verdicts == ["exact"] * 3


@pytest.mark.parametrize("large", [False, True])
def test_every_way_to_name_a_database_gets_the_same_copy_and_a_large_one_refuses_writes(project, large):
    with closing(sqlite3.connect(project.path / "shop.db")) as db:
        db.execute("create table tickets (answer)")
    with (project.path / "shop.db").open("r+b") as file:
        file.truncate(LARGEST_COPY + large)  # sparse
    (project.path / "job").mkdir()
    script = """
        import pathlib
        from pramana_replayer.child.databases import use_copies
        use_copies()
        from sqlite3.dbapi2 import connect

        def add(*args, **kwargs):
            with connect(*args, **kwargs) as db:
                db.execute("insert into tickets values (1)")
            print(*db.execute("select count(*) from tickets").fetchone())

        connect("new.db").execute("create table tickets (answer)")
        add("new.db"), add("shop.db"), add(pathlib.Path("shop.db").resolve()), add("file:sh%6Fp.db?mode=rw", uri=True)
    """
    done = project.run(
        "python", project.write("use.py", script), env={"PRAMANA_JOB": project.path / "job"}, expect=int(large)
    )
    assert done.stdout.split() == (["1"] if large else ["1", "1", "2", "3"])
    assert ("readonly database" in done.stderr) == large
    assert tickets(project) == 0
