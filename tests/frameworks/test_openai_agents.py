import json

from pramana.outbound.endpoints import target_of
from support.model import Raw, Say, render

AGENT = """
    import asyncio, json, sys
    from agents import *
    from agents.mcp import MCPServerStdio
    import pramana
    from effects import ran

    @function_tool
    def look_up(ctx: RunContextWrapper, order: str):
        return {"found": ran("look_up")}

    @function_tool(name_override="forecast")
    @pramana.tool(read_only=True)
    async def weather(city: str):
        return ran("weather")

    @function_tool
    def failing():
        raise LookupError(ran("failing"))

    expert = Agent("expert", model="m", tools=[weather])
    billing = Agent("billing", model="m", tools=[look_up])
    triage = Agent("triage", model="m", tools=[look_up, failing, expert.as_tool("ask", "Ask.")], handoffs=[billing])

    turns = [
        [["look_up", {"order": "a"}], ["failing", {}]],
        [["ask", {"input": '[[["forecast", {"city": "Oslo"}]]]'}]],
        [["transfer_to_billing", {}]],
        [["look_up", {"order": "b"}]],
    ]
    result = Runner.run_sync(triage, json.dumps(turns))
    print(result.last_agent.name, result.to_input_list(), gen_trace_id())

    class Editor:
        async def create_file(self, operation):
            return ran("patch")

    class Screen(Computer):
        def screenshot(self):
            return ran("screen")
        click = double_click = scroll = type = wait = move = keypress = drag = lambda *_, **__: ran("click")

    async def main():
        command = {"command": sys.executable, "args": ["shop.py"]}
        async with MCPServerStdio(command, client_session_timeout_seconds=60) as shop:
            clerk = Agent("clerk", model="m", mcp_servers=[shop], handoffs=[billing])
            turns = [[["stock", {"item": "pen"}]], [["transfer_to_billing", {}]]]
            streamed = Runner.run_streamed(clerk, json.dumps(turns))
            print([event.type async for event in streamed.stream_events()], streamed.to_input_list())
        tools = [
            ShellTool(executor=lambda request: ran("shell")),
            LocalShellTool(executor=lambda request: ran("local")),
            ApplyPatchTool(editor=Editor()),
            CustomTool("grammar", "Free text.", lambda ctx, text: ran("grammar")),
            ComputerTool(Screen()),
        ]
        print((await Runner.run(Agent("operator", model="m", tools=tools), "operate")).to_input_list())

    asyncio.get_event_loop().run_until_complete(main())  # the loop that run_sync has used
"""
LOCAL_CALLS = [
    {"type": "shell_call", "action": {"commands": ["ls"]}},
    {"type": "local_shell_call", "action": {"type": "exec", "command": ["ls"], "env": {}}},
    {"type": "apply_patch_call", "operation": {"type": "create_file", "path": "a.txt", "diff": "+a"}},
    {"type": "custom_tool_call", "name": "grammar", "input": "free text"},
    {"type": "computer_call", "action": {"type": "click", "x": 1, "y": 2, "button": "left"}},
]


def test_openai_agents(agent, needs, model):
    needs("agents")
    orders, local_calls = model.script, iter(LOCAL_CALLS)

    def script(seen):
        if seen.json["input"][0].get("content") != "operate" or (call := next(local_calls, None)) is None:
            return orders(seen)
        ids = {"id": call["type"], "call_id": f"call_{call['type']}", "status": "completed"}
        return Raw(json.dumps(json.loads(render(seen, Say()).body) | {"output": [call | ids]}).encode())

    model.script = script
    printed = agent.record(AGENT)
    assert [(s.start.agent, s.start.name) for s in agent.steps() if not s.start.name.startswith("mcp ")] == [
        ("triage", "look_up"),
        ("triage", "failing"),
        ("triage", "ask"),
        ("expert", "forecast"),
        ("billing", "look_up"),
        ("clerk", "stock"),
        *[("operator", name) for name in ("shell", "local_shell", "apply_patch", "grammar", "computer")],
    ]
    assert [step.start.name for step in agent.steps() if step.start.enter] == ["ask"]
    assert len(agent.ran()) == 11
    assert [(s.start.agent, s.start.name, s.start.peer or s.end.peer) for s in agent.steps("message")] == [
        ("triage", "send", "billing"),
        ("billing", "receive", "triage"),
        ("clerk", "send", "billing"),
        ("billing", "receive", "clerk"),
    ]
    agent.replays_exactly(printed)

    agent.project.edit("agent.py", 'Agent("expert",', 'Agent("expert", instructions="Be brief.",')
    assert agent.replay(expect=1)["divergences"][0]["path"] == "instructions"


def test_the_sdks_own_telemetry_is_no_step():
    assert target_of("POST", "https://api.openai.com/v1/files", ()).tool == "POST /v1/files"
    assert target_of("POST", "https://api.openai.com/v1/traces/ingest", ()).tool == ""
