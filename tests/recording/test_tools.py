"""Tools give a replay the same values, exceptions, items and changes to their arguments."""

import pytest

SHAPES = """
import asyncio, contextlib, decimal, functools, os, pathlib
import pydantic, pramana

class Line(pydantic.BaseModel):
    price: decimal.Decimal
class Order(pydantic.BaseModel):
    lines: list[Line]
class Refused(Exception):
    pass

def ran():
    pathlib.Path("ran").touch()
    return os.getpid()

class Shop:
    @pramana.tool
    def order(self): return Order(lines=[Line(price=ran())])
    @pramana.tool
    @staticmethod
    def static(n): return n + ran()
    @classmethod
    @pramana.tool
    def of_class(cls, n): return n + ran()

@pramana.tool
def refuse(): raise Refused("no", ran()) from KeyError("why")
@pramana.tool
def add_line(order, seen):
    order.lines.append(Line(price=ran()))
    seen["n"].append(1)
@pramana.tool
def pages(n):
    for page in range(n): yield page, ran()
    return "end"
@pramana.tool
def breaks():
    yield ran()
    raise Refused("halfway")
@pramana.tool
async def feed(n):
    for item in range(n):
        await asyncio.sleep(0)
        yield item, ran()

def passing(function):
    return functools.wraps(function)(lambda *args: function(*args))
@pramana.tool
@passing
async def decorated(): return ran()

@pramana.tool
def whole(): return Shop.static(1), None
@pramana.tool(enter=True)
def entered():
    print("entered")
    return Shop.static(2)

async def main():
    print([item async for item in feed(3)], await decorated())
    async with contextlib.aclosing(feed(9)) as items:
        print(await anext(items))

order, seen = Shop().order(), {"n": []}
inner = seen["n"]
add_line(order, seen)
print(repr(order), inner, Shop.of_class(1), list(pages(3)), entered())
try:
    refuse()
except Refused as error:
    print(repr(error), repr(error.__cause__))
try:
    for item in breaks(): print(item)
except Refused as error:
    print(error)
for page in pages(9):
    if page[0] == 1: break
asyncio.run(main())
print(whole()[0])
"""


@pytest.fixture
def recorded(project):
    project.write("agent.py", SHAPES)
    project.output = project.record().stdout
    (project.path / "ran").unlink()
    yield project
    assert not (project.path / "ran").exists()


def test_every_shape_of_tool_is_served(recorded):
    done = recorded.replay()
    assert (done.verdicts, done.stdout) == (["exact"], recorded.output)
    steps = recorded.trace().steps
    parents = {step.number: step.start.name for step in steps}
    assert [parents[step.start.parent] for step in steps if step.start.parent] == ["entered", "whole"]


@pytest.mark.parametrize(("stop", "message"), [(2, "read further than in the recording"), (0, "recording read on")])
def test_reading_more_or_less_of_a_generator_diverges(recorded, stop, message):
    recorded.edit("agent.py", "page[0] == 1", f"page[0] == {stop}")
    assert message in recorded.replay(expect=1).stderr


def test_a_row_of_an_orm_is_told_by_its_plain_fields(project):
    project.write(
        "agent.py",
        """
        import argparse, threading, pramana
        class Order(argparse.Namespace): pass  # on a library's base class, as an ORM's rows are
        @pramana.tool
        def cancel(order): pass
        @pramana.run
        def handle(first, second): cancel(first); return first.id
        if __name__ == "__main__":
            handle(Order(id=1, session=threading.Lock()), Order(id=2))
        """,
    )
    project.record()
    assert project.replay("last", "--entry", "agent:handle").verdicts == ["exact"]
    project.edit("agent.py", "cancel(first)", "cancel(second)")
    [found] = project.replay("last", "--entry", "agent:handle", expect=1).traces[0]["divergences"]
    assert (found["path"], found["old"], found["new"]) == ("order.id", 1, 2)


OPAQUE = """
import argparse, array, collections, email.message, functools, io, re, string, sys, urllib.request, zoneinfo
from xml.etree.ElementTree import fromstring
import httpx2, markupsafe, packaging.version, pramana
from werkzeug.datastructures import MultiDict
from google.protobuf.wrappers_pb2 import StringValue

def by_price(row): ...
def by_date(row): ...
def mail(to):
    message = email.message.EmailMessage()
    message["To"] = to
    message.set_content("Refunded.")
    message.add_attachment(b"receipt", maintype="application", subtype="pdf")
    return message

@pramana.tool
def use(given):
    if isinstance(given, email.message.Message):
        given.as_string()  # which gives it a random boundary
    if isinstance(given, packaging.version.Version):
        hash(given)  # which it then keeps
@pramana.tool
def render(into):
    into.write(b"report")

@pramana.run
def handle(number, callback):
    render(buffer := io.BytesIO())
    given = PAIRS[number][len(sys.argv) > 1 and sys.argv[1] == "changed"]
    use(given), use(given), use(buffer), use(callback)
    return buffer.getvalue()

PAIRS = [
    (by_price, by_date),
    (int, float),
    (functools.partial(by_price, 1), functools.partial(by_price, 2)),
    (open(__file__), open(re.__file__)),
    (io.StringIO("20"), io.StringIO("2000")),
    (mail("ann@example.com"), mail("all@example.com")),
    (StringValue(value="20"), StringValue(value="2000")),
    ({"a": 1}.keys(), {"b": 1}.keys()),
    (re.compile("a"), re.compile("a", re.I)),
    (httpx2.URL("https://example.com/a?api_key=kept-out-of-it"), httpx2.URL("https://example.com/b")),
    (zoneinfo.ZoneInfo("UTC"), zoneinfo.ZoneInfo("Asia/Tokyo")),
    (collections.OrderedDict(a=1, b=2), collections.OrderedDict(b=2, a=1)),
    (collections.UserDict(amount=20, SECRET_KEY="kept-out-of-it"), collections.UserDict(amount=2000)),
    (collections.ChainMap({"amount": 20}), collections.ChainMap({"amount": 2000})),
    (argparse.Namespace(amount=20, password="kept-out-of-it"), argparse.Namespace(amount=2000)),
    (MultiDict([("to", "ann")]), MultiDict([("to", "ann"), ("to", "all")])),
    (markupsafe.Markup("20"), markupsafe.Markup("2000")),
    (packaging.version.Version("1.0"), packaging.version.Version("2.0")),
    (memoryview(b"20"), memoryview(b"21")),
    (array.array("i", [20]), array.array("i", [2000])),
    (string.Template("$a"), string.Template("$b")),
    (fromstring("<refund><sum>20</sum></refund>"), fromstring("<refund><sum>2000</sum></refund>")),
    (httpx2.Headers({"x-plan": "a", "authorization": "kept-out-of-it"}), httpx2.Headers({"x-plan": "b"})),
    (urllib.request.Request("https://example.com/a?key=kept-out-of-it"), urllib.request.Request("https://example.com")),
]
if __name__ == "__main__":
    for number in range(len(PAIRS)):
        handle(number, by_date)
"""


def test_arguments_that_cannot_be_rebuilt_are_still_compared(project):
    project.write("agent.py", OPAQUE)
    project.record()
    assert b"kept-out-of-it" not in project.stored_bytes()
    same = project.replay("--all", "--entry", "agent:handle")
    assert same.verdicts == ["exact"] * 24 and "use.given" not in same.stderr
    assert project.replay("--all", "--", "python", "agent.py", "changed", expect=1).verdicts == ["diverged"] * 24


def test_changes_that_are_easy_to_miss_are_made_again(project):
    project.write(
        "agent.py",
        """
        import argparse, collections, unittest.mock, flask.sessions, pramana
        from werkzeug.datastructures import MultiDict

        @pramana.tool
        def tidy(order, ranks, state, queue, options, form, mock, session):
            order["amount"], ranks["a"] = float(order["amount"]), ranks.pop("a")
            state["seen"].append(len(queue)), queue.append(1), form.add("to", "all"), mock.send()
            options.tries += 1

        seen = []
        given = [{"amount": 20}, {"a": 1, "b": 2}, collections.UserDict(seen=seen), collections.UserList()]
        given += argparse.Namespace(tries=0, password="kept-out-of-it"), MultiDict(), unittest.mock.MagicMock()
        given.append(flask.sessions.SecureCookieSession({"user": "kept-out-of-it"}))
        tidy(*given), tidy(*given)
        print(*given[:4], given[4].tries, len(given[4].password), given[5].getlist("to"), seen)
        """,
    )
    printed = "{'amount': 20.0} {'b': 2, 'a': 1} {'seen': [0, 1]} [1, 1] 2 14 ['all', 'all'] [0, 1]\n"
    assert project.record().stdout == printed and b"kept-out-of-it" not in project.stored_bytes()
    replayed = project.replay()
    assert (replayed.verdicts, replayed.stdout) == (["exact"], printed)


def test_a_finished_process_and_a_generic_model_are_served(project):
    project.write(
        "agent.py",
        """
        import subprocess, typing, pydantic, pramana
        T = typing.TypeVar("T")
        class Page(pydantic.BaseModel, typing.Generic[T]):
            items: list[T]

        done = pramana.tool(lambda: subprocess.run(["echo", "hi"], capture_output=True, text=True))()
        page = pramana.tool(lambda: Page[int](items=[1]))()
        print(done.stdout.strip(), done.check_returncode(), repr(page), page.model_dump(), isinstance(page, Page))
        pramana.tool(lambda *given: None)(done, page)
        """,
    )
    printed, replayed = project.record().stdout, project.replay()
    assert printed == replayed.stdout == "hi None Page[int](items=[1]) {'items': [1]} True\n"
    assert replayed.verdicts == ["exact"]


def test_what_came_before_the_first_step_is_kept_also_from_the_disk(project):
    project.write(
        "agent.py",
        """
        import random, pramana
        inner = pramana.run(lambda text: len(text))
        print(sum(random.random() for _ in range(100_000)), [inner("x" * 500_000) for _ in range(5)])
        pramana.tool(lambda: 1)()
        """,
    )
    printed = project.record().stdout
    [script] = project.traces("--name", "agent.py")
    replayed = project.replay(script["id"])
    assert (script["steps"], replayed.verdicts, replayed.stdout) == (6, ["exact"], printed)


def test_a_trace_is_replayed_as_its_release_captured_it(project):
    agent = "import os, pramana\npramana.tool(lambda *given: None)(print, os.environ['DB_PASSWORD'])\n"
    project.env["DB_PASSWORD"] = "hunter2"
    older = "import pramana, pramana_proto.values.encode as encode\nencode.REVISION = 0\npramana.instrument()\n"
    project.write("agent.py", older + agent)
    project.run("python", "agent.py", env={"PYTHONHASHSEED": 1})
    assert project.trace().steps[0].input.tree()["given"]["v"][1] == "hunter2"
    project.write("agent.py", agent)
    assert project.replay("last", "--strict").verdicts == ["exact"]
    project.pramana("baseline", "set", "kept", "last")
    project.pramana("rebaseline", "kept", "--", "python", "agent.py")
    [callback, password] = project.trace().steps[0].input.tree()["given"]["v"]
    assert (callback["shows"], password) == ("print", "[[env:DB_PASSWORD]]")
