AGENT = """
    import asyncio, json, sys
    from pydantic import BaseModel
    from pydantic_ai import Agent, ModelRetry, RunContext
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.toolsets import ExternalToolset, FunctionToolset
    from pydantic_ai.tools import ToolDefinition
    from fastmcp.client.transports import StdioTransport
    import pramana
    from effects import ran

    class Order(BaseModel):
        id: str
        note: str = ""

    class Custom(ExternalToolset):
        "A toolset of the application's own."
        async def get_tools(self, ctx):
            tools = await super().get_tools(ctx)
            for tool in tools.values():
                tool.tool_def.kind = "function"
            return tools

        async def call_tool(self, name, tool_args, ctx, tool):
            return ran(name)

    def weather(city: str):
        return ran("weather")

    expert = Agent("openai-chat:m", tools=[weather])
    toolsets = [FunctionToolset([weather]).prefixed("far"), Custom([ToolDefinition(name="custom")])]
    agent = Agent("openai-chat:m", deps_type=object, toolsets=toolsets)

    @agent.tool
    def look_up(ctx: RunContext[object], order: str) -> Order:
        return Order(id=order, note=ran("look_up"))

    @agent.tool_plain
    @pramana.tool(read_only=True)
    async def picky(amount: int):
        raise ModelRetry(ran("picky"))

    @agent.tool
    @pramana.tool(enter=True)
    async def delegate(ctx: RunContext[object]):
        return (await expert.run('[[["weather", {"city": "Rome"}]]]', usage=ctx.usage)).output

    first = [["look_up", {"order": "a"}], ["look_up", {"order": "b"}], ["picky", {"amount": 1}]]
    result = agent.run_sync(json.dumps([first, [["delegate", {}]]]), deps=object())
    print(result.all_messages_json(), result.usage)
    print(expert.run_sync(f"ids: {result.run_id} {result.conversation_id}").output)

    async def main():
        calls = [["far_weather", {"city": "Oslo"}], ["custom", {}], ["stock", {"item": "pen"}]]
        shop = MCPToolset(StdioTransport(sys.executable, ["shop.py"], keep_alive=False))
        async with agent.run_stream(json.dumps([calls]), toolsets=[shop]) as stream:
            print([text async for text in stream.stream_text(debounce_by=None)], stream.all_messages_json())

    asyncio.run(main())
"""


def test_pydantic_ai(agent, needs):
    needs("pydantic_ai", "fastmcp")
    printed = agent.record(AGENT)
    assert [call for call in agent.tools() if not call[0].startswith("mcp ")] == [
        ("custom", {}),
        ("delegate", {}),
        ("look_up", {"order": "a"}),
        ("look_up", {"order": "b"}),
        ("picky", {"amount": 1}),
        ("stock", {"item": "pen"}),
        ("weather", {"city": "Oslo"}),
        ("weather", {"city": "Rome"}),
    ]
    assert agent.ran() == ["custom", "look_up", "look_up", "picky", "stock", "weather", "weather"]
    agent.replays_exactly(printed)
