import shutil

import pytest

from support.servers import Server, free_port

AGENT = """
    import asyncio, sys
    import mcp
    from mcp.client.streamable_http import streamable_http_client

    async def use(client):
        print([tool.name for tool in (await client.list_tools()).tools])
        for result in await asyncio.gather(*(client.call_tool("stock", {"item": item}) for item in ("pen", "ink"))):
            print(repr(result))
        print(repr(await client.read_resource("shop://policy")))
        try:
            await client.read_resource("shop://nothing")
        except Exception as error:
            print(type(error).__name__, error)

    async def main():
        async with streamable_http_client(URL) as streams, mcp.ClientSession(*streams[:2]) as session:
            await session.initialize()
            await use(session)
        if hasattr(mcp, "Client"):
            async with mcp.Client(URL) as client:
                await use(client)

    URL = "http://127.0.0.1:%d/mcp"
    asyncio.run(main())
"""


@pytest.mark.parametrize("major", [1, 2])
def test_an_mcp_client_replays_with_no_server(request, project, agent, needs, major):
    needs("mcp") if major == 2 else request.getfixturevalue("apart")
    port, python = free_port(), shutil.which("python", path=project.env["PATH"])
    with Server([python, "shop.py", port], [port], project.path / "log", cwd=project.path, env=project.environment()):
        printed = agent.record(AGENT % port)
    sessions = printed.count("['stock']")
    assert [call for call in agent.tools() if call[0] == "stock"] == [
        ("stock", {"item": item}) for item in ("ink", "pen") for _ in range(sessions)
    ]
    assert all(step.start.read_only != (step.start.name == "stock") for step in agent.steps())
    agent.replays_exactly(printed)
