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
