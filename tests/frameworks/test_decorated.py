"""Functions that another decorator has kept, or has made into an object."""

import copy
import functools
import pickle

import pytest

import pramana

TASKS = """
    import celery, pramana
    app = celery.Celery(task_always_eager=True)
    look_up = pramana.tool(lambda order: order.lower())

    @app.task(bind=True)
    {decorator}
    def handle(self, order):
        return look_up(order)
"""
SHOP = """
    import asyncio, functools, click, tenacity
    from effects import ran
    TOOLS = {}

    def register(function):
        TOOLS[function.__name__] = function
        return function

    @register
    @tenacity.retry
    async def refund(order):
        return ran("refund")

    @functools.lru_cache
    def price(item):
        return ran("price")

    class Basket:
        def __init__(self, item):
            self.item = ran("Basket")

        @register
        def total(self):
            return ran("total")

    @register
    def countdown(n):
        return countdown(n - 1) if n else ran("countdown")

    @click.command()
    @click.argument("order")
    def main(order):
        basket = Basket("lamp")
        assert isinstance(basket, Basket) and main.name == "main" and price.cache_clear() is None
        return [
            asyncio.run(TOOLS["refund"](order)), asyncio.run(refund(order)), price("lamp"), price("lamp"),
            TOOLS["total"](basket), basket.total(), countdown(1),
        ]

    if __name__ == "__main__":
        main()
"""


@pytest.mark.parametrize("decorator", ["", "@pramana.run"])
def test_each_celery_task_is_a_run(project, needs, decorator):
    needs("celery")
    project.write("tasks.py", TASKS.format(decorator=decorator))
    project.write("agent.py", "import tasks\nprint([tasks.handle.delay(order).get() for order in 'AB'])")
    assert project.record(env={"PRAMANA_RUNS": "tasks:handle"}).stdout == "['a', 'b']\n"
    assert [(trace["name"], trace["steps"]) for trace in project.traces()] == [("handle", 1)] * 2
    assert project.replay("--all", "--entry", "tasks:handle").verdicts == ["exact"] * 2


def test_a_named_function_is_one_step_however_it_is_reached(project, agent):
    names = ("refund", "price", "Basket", "Basket.total", "countdown")
    env = {"PRAMANA_TOOLS": ",".join(f"agent:{name}" for name in names), "PRAMANA_RUNS": "agent:main"}
    project.write("agent.py", SHOP)
    assert project.record("A-1", env=env).stderr == ""
    agent.trace = project.trace()
    assert (agent.trace.open.name, agent.trace.input.tree()) == ("main", {"order": "A-1"})
    assert [step.start.name for step in agent.trace.steps] == [
        *("Basket", "refund", "refund", "price", "price", "Basket.total", "Basket.total", "countdown", "countdown")
    ]
    before = agent.ran()
    assert project.replay("last", "--", "python", "agent.py", "B-2").verdicts == ["exact"]
    assert agent.ran() == before


@pramana.tool
@functools.lru_cache
def double(number):
    return 2 * number


def test_a_tool_that_is_an_object_keeps_its_methods_and_is_copied_as_a_function():
    class Shop:
        @pramana.tool
        @functools.cache  # noqa: B019
        def owner(self):
            return self

    assert (double(2), double(2), double.cache_info().hits, (shop := Shop()).owner()) == (4, 4, 1, shop)
    assert pickle.loads(pickle.dumps(double)) is copy.deepcopy(double) is double
