import json

import pytest

from support.data import missing
from support.model import Say
from support.servers import ROOT

# A tool leaves a line in tools.log, and returns something that a second execution would not.
TOOLS = """
    import os

    def ran(name):
        with open("tools.log", "a") as log:
            log.write(name + "\\n")
        with open("/dev/urandom", "rb") as source:
            return f"{name} {source.read(4).hex()}"
"""
MCP_SERVER = """
    import sys
    from effects import ran
    try:
        from mcp.server.mcpserver import MCPServer
        server, options = MCPServer("shop", log_level="ERROR"), lambda port: {"port": port}
    except ImportError:
        from mcp.server.fastmcp import FastMCP
        server = FastMCP("shop", log_level="ERROR")
        options = lambda port: setattr(server.settings, "port", port) or {}

    @server.tool()
    def stock(item: str) -> str:
        return ran("stock")

    @server.resource("shop://policy")
    def policy() -> str:
        return ran("policy")

    server.run("streamable-http", **options(int(sys.argv[1]))) if sys.argv[1:] else server.run()
"""


def follow_orders(seen):
    """The last user message is a JSON list of turns, each a list of tool calls. After those comes an answer."""
    items = seen.json.get("messages") or seen.json["input"]
    at = max(index for index, item in enumerate(items) if item.get("role") == "user")
    text = items[at]["content"] if isinstance(items[at]["content"], str) else items[at]["content"][0]["text"]
    turns = json.JSONDecoder().raw_decode(text[text.index("[[") :])[0] if "[[" in text else []
    done = sum(item.get("role") == "tool" or item.get("type") == "function_call_output" for item in items[at:])
    for turn in turns:
        if done < len(turn):
            return Say(calls=turn)
        done -= len(turn)
    return f"answer after {len(items)} items"


@pytest.fixture
def apart(project):
    """Has the project use the environment that `.ci/frameworks` makes."""
    folder = ROOT / ".tools" / "frameworks" / "bin"
    if not (folder / "pramana").exists():
        missing(".tools/frameworks")
    project.env["PATH"] = f"{folder}:{project.env['PATH']}"


@pytest.fixture
def agent(project, model):
    return Agent(project, model)


class Agent:
    def __init__(self, project, model):
        self.project, self.model = project, model
        model.script = follow_orders
        project.write("effects.py", TOOLS)
        project.write("shop.py", MCP_SERVER)
        project.write("tools.log", "")

    def ran(self):
        return sorted((self.project.path / "tools.log").read_text().split())

    def record(self, code, **options):
        self.project.write("agent.py", code)
        done = self.project.record(**options)
        assert "pramana:" not in done.stderr
        self.trace = self.project.trace()
        assert self.trace.status == "complete"
        return done.stdout

    def steps(self, kind="tool"):
        return [step for step in self.trace.steps if step.start.kind == kind]

    def tools(self):
        """Each call's name and arguments, in an order that concurrency does not change."""
        return sorted(((step.start.name, step.input.tree()) for step in self.steps()), key=repr)

    def replay(self, **options):
        """The trace's part of the report. Neither a tool nor the model may be reached."""
        before = self.ran(), len(self.model.requests)
        done = self.project.replay(self.trace.id, **options)
        assert (self.ran(), len(self.model.requests)) == before
        return done.traces[0] | {"stdout": done.stdout}

    def replays_exactly(self, printed):
        replayed = self.replay()
        assert (replayed["verdict"], replayed["stdout"], replayed["blocked"]) == ("exact", printed, [])
