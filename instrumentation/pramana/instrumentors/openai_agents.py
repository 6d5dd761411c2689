"""The OpenAI Agents SDK: each turn is its agent's, a handoff is a message, and an agent that is a tool is entered."""

import sys
from collections.abc import Callable
from functools import partial, wraps
from types import ModuleType
from typing import Any

from msgspec.structs import replace

from pramana import messages, shells
from pramana.call_site import printable
from pramana.context import here
from pramana.framework_tools import FrameworkCall
from pramana.instrumentors.framework import FrameworkInstrumentor, argument, require
from pramana.shells import Watch
from pramana_proto.foreign_json import parsed
from pramana_proto.values.shapes import state_of

_MARK = "_pramana_executor"
# What the wrappers read from the SDK's own records.
_FIELDS = {
    "SingleStepResult": "next_step",
    "NextStepHandoff": "new_agent",
    "ToolRunHandoff": "tool_call",
    "ToolRunLocalShellCall": "local_shell_tool",
    "ToolRunShellCall": "shell_tool",
    "ToolRunCustom": "custom_tool",
    "ToolRunApplyPatchCall": "apply_patch_tool",
}
_EDITS = ("create_file", "update_file", "delete_file")


def _parsed(arguments: str) -> dict[str, Any]:
    return found if isinstance(found := parsed(arguments or "{}"), dict) else {"input": arguments}


def _as_agent(name: str) -> Watch | None:
    if (place := here()) is None:
        return None
    watch = Watch()
    watch.place = replace(place, agent=printable(name))
    return watch


def _turn(original: Any) -> Callable[..., Any]:
    bindings = argument(original, "bindings")

    async def turn(*args: Any, **kwargs: Any) -> Any:
        return await shells.acall(_as_agent(bindings(args, kwargs).public_agent.name), original, args, kwargs)

    return turn


def _handoffs(original: Any) -> Callable[..., Any]:
    handoffs = argument(original, "run_handoffs")

    async def execute_handoffs(*args: Any, **kwargs: Any) -> Any:
        result = await original(*args, **kwargs)
        if target := getattr(result.next_step, "new_agent", None):
            call, box = handoffs(args, kwargs)[0].tool_call, list[Any]()
            await messages.asend(target.name, {"handoff": call.name} | _parsed(call.arguments), via=box.append)
            await shells.acall(_as_agent(target.name), messages.areceive, (), {"via": box.pop})
        return result

    return execute_handoffs


def _function_tool(result_type: Any, original: Any) -> Callable[..., Any]:
    require(result_type, "output", "is_sdk_generated_error")
    tool_in, arguments_in = argument(original, "function_tool"), argument(original, "arguments")

    async def invoke(*args: Any, **kwargs: Any) -> Any:
        tool, result = tool_in(args, kwargs), None

        async def perform() -> Any:
            nonlocal result
            result = await original(*args, **kwargs)
            return result if result.is_sdk_generated_error else result.output

        arguments, function = _parsed(arguments_in(args, kwargs)), getattr(tool, "__wrapped__", None)
        output = await FrameworkCall(tool.name, arguments, tool, (function,), enter=tool._is_agent_tool).acall(perform)
        return result or (output if isinstance(output, result_type) else result_type(output))

    return invoke


def _with_executor(field: str, attribute: str, arguments: Callable[..., Any], original: Any) -> Callable[..., Any]:
    """For the tools that are a callable on an object: it is wrapped there as the tool is first used."""
    call_in = argument(original, "call")

    async def execute(*args: Any, **kwargs: Any) -> Any:
        tool = getattr(call_in(args, kwargs), field)
        if (executor := getattr(tool, attribute)) and not hasattr(executor, _MARK):

            @wraps(executor, updated=())
            async def recorded(*given: Any) -> Any:
                call = FrameworkCall(tool.name, arguments(*given), tool, (executor,))
                return await call.acall(partial(messages.awaited, executor, *given))

            setattr(recorded, _MARK, True)
            setattr(tool, attribute, recorded)
        return await original(*args, **kwargs)

    return execute


def _edit(original: Any) -> Callable[..., Any]:
    def edit(self: Any, operation: Any) -> Any:
        arguments = {name: value for name, value in state_of(operation).items() if name != "ctx_wrapper"}
        return FrameworkCall("apply_patch", arguments, self, (original,)).call(lambda: original(self, operation))

    return edit


def _computer(original: Any) -> Callable[..., Any]:
    call_in = argument(original, "tool_call")

    async def act(*args: Any, **kwargs: Any) -> Any:
        actions = call_in(args, kwargs).model_dump(include={"action", "actions"}, exclude_none=True)
        return await FrameworkCall("computer", actions).acall(lambda: original(*args, **kwargs))

    return act


class OpenAiAgentsInstrumentor(FrameworkInstrumentor):
    module = "agents"
    packages = ("agents",)

    def is_the_library(self, module: ModuleType) -> bool:
        return super().is_the_library(module) and "Runner" in getattr(module, "__all__", ())

    def patch(self, module: ModuleType) -> None:
        tool = sys.modules["agents.tool"]
        loop, turns, actions, steps, bindings = (
            sys.modules[f"agents.run_internal.{name}"]
            for name in ("run_loop", "turn_resolution", "tool_actions", "run_steps", "agent_bindings")
        )
        require(bindings.AgentBindings, "public_agent")
        for name, field in _FIELDS.items():
            require(getattr(steps, name), field)
        tool.FunctionTool._is_agent_tool  # noqa: B018 - the wrapper needs it
        invoke = partial(_function_tool, tool._FunctionToolInvocationResult)
        self.wrap_everywhere(tool, "_invoke_function_tool_with_metadata", invoke)
        self.wrap_everywhere(turns, "execute_handoffs", _handoffs)
        for name in ("run_single_turn", "run_single_turn_streamed", "resolve_interrupted_turn"):
            self.wrap_everywhere(loop, name, _turn)
        for action, field, attribute, arguments in (
            (actions.LocalShellAction, "local_shell_tool", "executor", lambda given: {"action": given.data.action}),
            (actions.ShellAction, "shell_tool", "executor", lambda given: {"action": given.data.action}),
            (actions.CustomToolAction, "custom_tool", "on_invoke_tool", lambda _, text: {"input": text}),
        ):
            self._wrap_class_method(action, "execute", partial(_with_executor, field, attribute, arguments))
        self._wrap_class_method(actions.ApplyPatchAction, "execute", self._apply_patch)
        self._wrap_class_method(actions.ComputerAction, "_execute_action_and_capture", _computer)

    def _wrap_class_method(self, owner: type, name: str, make: Callable[[Any], Callable[..., Any]]) -> None:
        function = getattr(owner, name).__func__
        self.set(owner, name, classmethod(wraps(function)(make(function))))

    def _apply_patch(self, original: Any) -> Callable[..., Any]:
        call_in = argument(original, "call")

        async def execute(*args: Any, **kwargs: Any) -> Any:
            for name in _EDITS:
                self.wrap_on_sight(call_in(args, kwargs).apply_patch_tool.editor, name, _edit)
            return await original(*args, **kwargs)

        return execute


INSTRUMENTORS = [OpenAiAgentsInstrumentor]
