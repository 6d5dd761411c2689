"""Frameworks that have no instrumentor: their model calls are caught, and their tools take `@pramana.tool`."""

import json

import pytest

from support.model import Raw

HEAD = """
    import asyncio, json
    import pramana
    from effects import ran

    @pramana.tool
    def look_up(order: str) -> str:
        "Look an order up."
        return ran("look_up")

    def orders(*names):
        return json.dumps([[["look_up", {"order": name}]] for name in names])
"""
LLAMA_INDEX = """
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.tools import FunctionTool
    from llama_index.llms.openai import OpenAI
    import os

    llm = OpenAI(model="gpt-4o", api_base=os.environ["OPENAI_BASE_URL"])
    print(llm.predict_and_call([FunctionTool.from_defaults(look_up)], orders("a")))

    async def main():
        print(await FunctionAgent(tools=[look_up], llm=llm).run(orders("b", "c")))

    asyncio.run(main())
"""
LITELLM = """
    import litellm

    def turn(messages, reply):
        messages.append(message := reply.choices[0].message)
        for call in message.tool_calls or ():
            result = look_up(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return message.tool_calls

    messages = [{"role": "user", "content": orders("a")}]
    while turn(messages, litellm.completion("openai/m", messages)):
        pass

    async def main():
        messages.append({"role": "user", "content": orders("b", "c")})
        while turn(messages, await litellm.acompletion("openai/m", messages)):
            pass
        print(messages)

    asyncio.run(main())
"""
CREWAI = """
    from crewai import Agent, Crew, Task
    from crewai.tools import tool

    def crew(task):
        clerk = Agent(role="Clerk", goal="Find", backstory="Careful.", llm="openai/gpt-4o", tools=[tool(look_up)])
        clerk.inject_date, clerk.date_format = True, "%d %H:%M:%S"
        return Crew(agents=[clerk], tasks=[Task(description=task, expected_output="A line.", agent=clerk)])

    print(crew(orders("a")).kickoff())
    print(asyncio.run(crew(orders("b", "c")).akickoff()))
"""


@pytest.mark.parametrize("code", [LLAMA_INDEX, LITELLM, CREWAI], ids=["llamaindex", "litellm", "crewai"])
def test_a_sync_and_an_async_agent(project, agent, apart, code):
    project.env |= {"XDG_DATA_HOME": str(project.path / "data")}
    project.env |= dict.fromkeys(("CREWAI_DISABLE_VERSION_CHECK", "CREWAI_DISABLE_TRACKING"), "true")
    printed = agent.record(HEAD + code)
    assert agent.tools() == [("look_up", {"order": order}) for order in "abc"]
    assert [note.detail for note in agent.trace.notes] == []
    agent.replays_exactly(printed)


def test_ollama_through_litellm_replays_and_is_compared(project, agent, apart):
    def ollama(seen):
        done = any(message["role"] == "tool" for message in seen.json.get("messages", ()))
        call = {"function": {"name": "look_up", "arguments": {"order": seen.json.get("model")}}}
        message = {"role": "assistant", "content": "Found." * done} | ({} if done else {"tool_calls": [call]})
        return Raw(json.dumps({"model": "m", "done": True, "message": message}).encode())

    agent.model.script = ollama
    project.env["OLLAMA_API_BASE"] = agent.model.url
    printed = agent.record(HEAD + LITELLM.partition("    async def")[0].replace("openai/m", "ollama_chat/old"))
    assert (agent.replay()["verdict"], agent.tools(), printed) == ("exact", [("look_up", {"order": "old"})], "")
    gate = ("model-diff", "last", "--model", "new", "--fail-on", "behavioural", "--", "python", "agent.py")
    report = project.pramana(*gate, expect=5).stderr
    assert "confirmed" in report and "cannot be read" not in report
