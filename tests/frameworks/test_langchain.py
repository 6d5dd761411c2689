from random import Random

from pramana.instrumentors.langchain import _CheckpointIds

AGENT = """
    import asyncio, json
    from typing import Annotated
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime
    from langchain_core.messages import ToolMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, Tool, ToolException, tool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.prebuilt import InjectedState
    from langgraph.types import Command, interrupt
    import pramana
    from effects import ran

    @tool
    def look_up(order: str, runtime: ToolRuntime, config: RunnableConfig, state: Annotated[dict, InjectedState]):
        "Look an order up."
        return {"found": ran("look_up")}

    @tool
    @pramana.tool(read_only=True)
    async def weather(city: str):
        "With both decorators."
        return ran("weather")

    @tool
    def refund(amount: int, call_id: Annotated[str, InjectedToolCallId]):
        "Asks a person first."
        approved = interrupt({"refund": amount})
        return Command(update={"messages": [ToolMessage(f"{approved} {ran('refund')}", tool_call_id=call_id)]})

    class Failing(BaseTool):
        name: str = "failing"
        description: str = "A subclass."
        handle_tool_error: bool = True

        @pramana.tool
        def _run(self, why: str, run_manager=None):
            raise ToolException(ran("failing"))

    @tool
    def balance(user: Annotated[str, InjectedToolArg]):
        "For the user that the application names."
        return ran("balance")

    model = ChatOpenAI(model="m")
    tools = [look_up, weather, refund, Failing(), Tool("search", lambda text: ran("search"), "One string.")]
    agent = create_agent(model, tools, checkpointer=InMemorySaver())

    def ask(*turns):
        return {"messages": [("user", json.dumps(turns))]}

    thread = {"configurable": {"thread_id": "1"}}
    first = [["look_up", {"order": "a"}], ["look_up", {"order": "b"}], ["failing", {"why": "sync"}]]
    paused = agent.invoke(ask(first, [["refund", {"amount": 20}]]), thread)
    print(paused["__interrupt__"])
    messages = agent.invoke(Command(resume="yes"), thread)["messages"]
    print(messages)
    print(model.invoke("ids: " + " ".join(message.id for message in messages)).content)
    print(balance.invoke({"user": "ada"}))

    async def main():
        calls = [["weather", {"city": "Oslo"}], ["search", {"__arg1": "x"}], ["failing", {"why": "async"}]]
        turns = ask(*([call] for call in calls))
        async for event in agent.astream_events(turns, {"configurable": {"thread_id": "2"}}):
            if event["event"] in ("on_tool_start", "on_tool_end", "on_chat_model_end"):
                print(event["event"], event["run_id"], event["data"].get("output"))
        print(await agent.ainvoke(ask(calls), {"configurable": {"thread_id": "3"}}))

    asyncio.run(main())
"""


def test_langchain_and_langgraph(agent, needs, model):
    needs("langchain", "langchain_openai", "langgraph")
    printed = agent.record(AGENT)
    assert printed.count("on_tool_end") == 3
    assert any(seen.json["messages"][0]["content"].startswith("ids: ") for seen in model.requests)
    assert agent.tools() == [
        ("balance", {"user": "ada"}),
        *[("failing", {"why": "async"})] * 2,
        ("failing", {"why": "sync"}),
        ("look_up", {"order": "a"}),
        ("look_up", {"order": "b"}),
        *[("refund", {"amount": 20})] * 2,  # up to the interrupt, and again on resuming
        *[("search", {"tool_input": "x"})] * 2,
        *[("weather", {"city": "Oslo"})] * 2,
    ]
    assert {step.start.name for step in agent.steps() if step.start.read_only} == {"weather"}
    agent.replays_exactly(printed)

    agent.project.edit("agent.py", '"ada"', '"eve"')
    [divergence] = agent.replay(expect=1)["divergences"]
    assert (divergence["path"], divergence["old"], divergence["new"]) == ("user", "ada", "eve")


def test_checkpoint_ids_go_on_rising_when_changed_code_adds_some():
    ids, chance = _CheckpointIds(), Random(0)
    recorded = [0x1F206B7E428D647CBFFE36DBDF7EEB09 + (step << 64) for step in range(3)]  # 100 ns apart
    added = [int(ids.stand_in(0, chance, None), 16) for _ in range(3)]
    served = [ids.served(n) for n in (added[0], recorded[0], added[1], added[2], recorded[1], recorded[2])]
    assert served == sorted(set(served))
    assert served[1] == recorded[0]
