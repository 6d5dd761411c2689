"""pydantic-ai. The innermost toolset's call is the step, so approval, validation and retries happen in a replay too."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.framework_tools import FrameworkCall
from pramana.instrumentors.framework import FrameworkInstrumentor, require
from pramana.instrumentors.generated_ids import recorded_uuid


def _call_tool(original: Any) -> Callable[..., Any]:
    async def call_tool(self: Any, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any, **more: Any) -> Any:
        tools = getattr(self, "tools", None)
        declared = tools.get(getattr(tool, "original_name", None) or name) if isinstance(tools, dict) else None
        call = FrameworkCall(name, tool_args, tool, (getattr(declared, "function", None),))
        return await call.acall(lambda: original(self, name, tool_args, ctx, tool, **more))

    return call_tool


class PydanticAiInstrumentor(FrameworkInstrumentor):
    module, required = "pydantic_ai.toolsets", True
    packages = ("pydantic_ai", "pydantic_graph")

    def patch(self, module: ModuleType) -> None:
        require(module.FunctionToolset.call_tool, "name", "tool_args", "ctx", "tool")
        module.CombinedToolset.apply  # noqa: B018 - the wrapper needs it
        self.wrap(module.FunctionToolset, "call_tool", _call_tool)
        self.wrap(module.CombinedToolset, "call_tool", self._combined)

    def _combined(self, original: Any) -> Callable[..., Any]:
        """An agent's toolsets all stand under one of these, which is where those of other packages are found."""

        def visit(leaf: Any) -> None:
            # Its own others are MCP, which has its instrumentor, and the agent's output, which is no tool.
            if not str(type(leaf).call_tool.__module__).startswith("pydantic_ai."):
                self.wrap_on_sight(leaf, "call_tool", _call_tool)

        async def call_tool(toolset: Any, /, *args: Any, **kwargs: Any) -> Any:
            toolset.apply(visit)
            return await original(toolset, *args, **kwargs)

        return call_tool


class PydanticAiIdsInstrumentor(FrameworkInstrumentor):
    module = "pydantic_ai._uuid"

    def patch(self, module: ModuleType) -> None:
        self.wrap_everywhere(module, "uuid7", recorded_uuid("uuid7"), within=("pydantic_ai",))


INSTRUMENTORS = [PydanticAiInstrumentor, PydanticAiIdsInstrumentor]
