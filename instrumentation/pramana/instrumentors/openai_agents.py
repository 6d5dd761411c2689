"""The OpenAI Agents SDK: each turn is its agent's, a handoff is a message, and an agent that is a tool is entered."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from types import ModuleType
from typing import Any

import orjson

from pramana import messages, shells
from pramana.call_site import printable
from pramana.context import here
from pramana.framework_tools import FrameworkCall
from pramana.instrumentors.framework import FrameworkInstrumentor, require
from pramana.shells import Watch
from pramana_proto.values.shapes import state_of

_MARK = "_pramana_executor"
_EDITS = ("create_file", "update_file", "delete_file")


def _parsed(arguments: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := orjson.loads(arguments or "{}"), dict):
            return found
    return {"input": arguments}


def _as_agent(name: str) -> Watch | None:
    if (place := here()) is None:
        return None
    watch = Watch()
    watch.place = place._replace(agent=printable(name))
    return watch


def _turn(original: Any) -> Callable[..., Any]:
    require(original, "bindings")

    async def turn(*args: Any, **kwargs: Any) -> Any:
        bindings = kwargs.get("bindings") or args[1]
        return await shells.acall(_as_agent(bindings.public_agent.name), original, args, kwargs)

    return turn


def _handoffs(original: Any) -> Callable[..., Any]:
    require(original, "run_handoffs")

    async def execute_handoffs(**kwargs: Any) -> Any:
        result = await original(**kwargs)
        if target := getattr(result.next_step, "new_agent", None):
            call, box = kwargs["run_handoffs"][0].tool_call, list[Any]()
            await messages.asend(target.name, {"handoff": call.name} | _parsed(call.arguments), via=box.append)
            await shells.acall(_as_agent(target.name), messages.areceive, (), {"via": box.pop})
        return result

    return execute_handoffs


def _function_tool(result_type: Any, original: Any) -> Callable[..., Any]:
    require(original, "function_tool", "arguments")

    async def invoke(**kwargs: Any) -> Any:
        async def perform() -> Any:
            result = await original(**kwargs)
            return result if result.is_sdk_generated_error else result.output

        tool = kwargs["function_tool"]
        function = getattr(tool, "__wrapped__", None)
        call = FrameworkCall(tool.name, _parsed(kwargs["arguments"]), tool, (function,), enter=tool._is_agent_tool)
        output = await call.acall(perform)
        return output if isinstance(output, result_type) else result_type(output)

    return invoke


def _with_executor(field: str, attribute: str, arguments: Callable[..., Any], original: Any) -> Callable[..., Any]:
    """For the tools that are a callable on an object: it is wrapped there as the tool is first used."""
    require(original, "call")

    async def execute(cls: Any, **kwargs: Any) -> Any:
        tool = getattr(kwargs["call"], field)
        if (executor := getattr(tool, attribute)) and not hasattr(executor, _MARK):

            @wraps(executor, updated=())
            async def recorded(*args: Any) -> Any:
                call = FrameworkCall(tool.name, arguments(*args), tool, (executor,))
                return await call.acall(partial(messages.awaited, executor, *args))

            setattr(recorded, _MARK, True)
            setattr(tool, attribute, recorded)
        return await original(cls, **kwargs)

    return execute


def _edit(original: Any) -> Callable[..., Any]:
    def edit(self: Any, operation: Any) -> Any:
        arguments = {name: value for name, value in state_of(operation).items() if name != "ctx_wrapper"}
        return FrameworkCall("apply_patch", arguments, self, (original,)).call(lambda: original(self, operation))

    return edit


def _computer(original: Any) -> Callable[..., Any]:
    async def act(cls: Any, computer: Any, tool_call: Any) -> Any:
        actions = tool_call.model_dump(include={"action", "actions"}, exclude_none=True)
        return await FrameworkCall("computer", actions).acall(lambda: original(cls, computer, tool_call))

    require(original, "computer", "tool_call")
    return act


class OpenAiAgentsInstrumentor(FrameworkInstrumentor):
    module = "agents"
    packages = ("agents",)

    def is_the_library(self, module: ModuleType) -> bool:
        return super().is_the_library(module) and "Runner" in getattr(module, "__all__", ())

    def patch(self, module: ModuleType) -> None:
        tool, loop, turns, actions = (
            sys.modules[f"agents.{name}"]
            for name in ("tool", "run_internal.run_loop", "run_internal.turn_resolution", "run_internal.tool_actions")
        )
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
        require(original, "call")

        async def execute(cls: Any, **kwargs: Any) -> Any:
            for name in _EDITS:
                self.wrap_on_sight(kwargs["call"].apply_patch_tool.editor, name, _edit)
            return await original(cls, **kwargs)

        return execute


INSTRUMENTORS = [OpenAiAgentsInstrumentor]
