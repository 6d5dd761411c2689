"""Frameworks give each turn and each tool a lane of its own, and their number shifts with the model's replies."""

import pytest

from support.comparing import CHECK, counts, model_diff, refund
from support.model import Say

TOOLS = '''
import asyncio, sys, pramana

def check_fraud(order: str) -> str:
    """Check an order."""
    return "tool-said-clean"

def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return "tool-said-paid"
'''
AGENTS = {
    "langchain": """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

async def answer(ticket):
    agent = create_agent(ChatOpenAI(model="old"), [check_fraud, refund])
    return (await agent.ainvoke({"messages": [("user", ticket)]}))["messages"][-1]
""",
    "pydantic_ai": """
from pydantic_ai import Agent

async def answer(ticket):
    return (await Agent("openai-chat:old", tools=[check_fraud, refund]).run(ticket)).output
""",
    "agents": """
from agents import Agent, Runner, function_tool

async def answer(ticket):
    agent = Agent("billing", model="old", tools=[function_tool(check_fraud), function_tool(refund)])
    return (await Runner.run(agent, ticket)).final_output
""",
}
MAIN = """
@pramana.run
async def handle(ticket):
    return await answer(ticket)

async def main():
    for ticket in sys.argv[1:]:
        await handle(ticket)

if __name__ == "__main__":
    asyncio.run(main())
"""
APART, TOGETHER = [[CHECK], [refund(20)]], [[CHECK, refund(20)]]
NOISY = [[("check_fraud", {"order": "B"})], [refund(20)]]
CASES = {  # what the recording, the control and the new model call, and the findings
    "case-same": (APART, APART, APART, []),
    "case-merged": (APART, APART, TOGETHER, []),
    "case-split": (TOGETHER, TOGETHER, APART, []),
    "case-swapped": (APART, APART, APART[::-1], ["refund moved"]),
    "case-dropped": (TOGETHER, TOGETHER, APART[:1], ["refund missing"]),
    "case-noise-then-more": (APART, NOISY, [NOISY[0], [refund(200)]], ["refund.amount changed"]),
}


@pytest.mark.parametrize("framework", AGENTS)
def test_only_real_changes_are_found(project, model, needs, framework):
    needs(framework)

    def script(seen):
        case = next(case for name, case in CASES.items() if name.encode() in seen.body)
        done = seen.body.count(b"tool-said")
        for turn in case[2 if seen.json["model"] == "new" else comparing]:
            if done < len(turn):
                return Say(calls=turn)
            done -= len(turn)
        return "Refunded."

    comparing, model.script = False, script
    project.write("agent.py", TOOLS + AGENTS[framework] + MAIN)
    project.record(*CASES)
    comparing = True
    done = model_diff(project, "--all", "--model", "new")
    assert done.titles == [case[3] for case in CASES.values()], done.stderr
    assert counts(done.traces[0]) == {"unchanged": 6}
    assert [len(trace["noise"]) for trace in done.traces] == [0, 0, 0, 0, 0, 1]
    assert {finding["control"]["verdict"] for trace in done.traces for finding in trace["findings"]} == {"confirmed"}
