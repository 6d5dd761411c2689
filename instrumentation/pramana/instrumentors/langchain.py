"""LangChain and LangGraph. A tool's own `_run` is the step, so validation and callbacks happen in a replay too."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from numbers import Number
from types import ModuleType
from typing import Any
from uuid import UUID

from pramana.arguments import Parameters
from pramana.context_variables import context_variable
from pramana.framework_tools import FrameworkCall
from pramana.instrumentors.framework import FrameworkInstrumentor
from pramana.instrumentors.generated_ids import recorded_uuid
from pramana.seam import Source
from pramana_proto.words import Kind

_CONTEXT = ("config", "run_manager", "callbacks")
_SCALARS = (str, Number, UUID)
_call_id: ContextVar[str | None] = context_variable("pramana.tool_call_id", None)


def _describe(
    tool: Any, method: Any, parameters: Parameters, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> FrameworkCall:
    functions = getattr(tool, "func", None), getattr(tool, "coroutine", None), method, tool._run
    given = parameters.name([tool, *args], kwargs)
    if len(args) == 1 and given.get("args") == args:  # a tool that takes one string
        given["tool_input"] = given.pop("args")[0]
    # Of what the application injects, a user id is an argument like any other. The graph's state and store are not.
    chosen = tool._filter_injected_args(given)
    arguments = {
        name: value
        for name, value in given.items()
        if (isinstance(value, _SCALARS) and (name in chosen or value != _call_id.get()))
        or (name in chosen and not (name in _CONTEXT and _is_config(value)))
    }
    return FrameworkCall(tool.name, arguments, tool, functions)


def _is_config(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and not value.keys().isdisjoint(("callbacks", "configurable")))


def _run(original: Any) -> Callable[..., Any]:
    parameters = Parameters(original)

    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _describe(self, original, parameters, args, kwargs).call(lambda: original(self, *args, **kwargs))

    async def arun(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await _describe(self, original, parameters, args, kwargs).acall(lambda: original(self, *args, **kwargs))

    return arun if inspect.iscoroutinefunction(original) else run


class LangChainInstrumentor(FrameworkInstrumentor):
    module, required = "langchain_core.tools.base", True

    def patch(self, module: ModuleType) -> None:
        tool = module.BaseTool
        tool._run, tool._arun, tool._filter_injected_args  # noqa: B018 - the wrappers need them
        self.wrap(tool, "run", self._invoked)
        self.wrap(tool, "arun", self._invoked)

    def _invoked(self, original: Any) -> Callable[..., Any]:
        def prepare(tool: Any, kwargs: dict[str, Any]) -> None:
            _call_id.set(kwargs.get("tool_call_id"))
            self.wrap_on_sight(tool, "_run", _run)
            self.wrap_on_sight(tool, "_arun", _run)

        def run(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
            prepare(tool, kwargs)
            return original(tool, *args, **kwargs)

        async def arun(tool: Any, /, *args: Any, **kwargs: Any) -> Any:
            prepare(tool, kwargs)
            return await original(tool, *args, **kwargs)

        return arun if inspect.iscoroutinefunction(original) else run


class LangChainIdsInstrumentor(FrameworkInstrumentor):
    module = "langchain_core"
    packages = ("langchain_core", "langchain", "langchain_openai", "langchain_anthropic", "langgraph")

    def patch(self, module: ModuleType) -> None:
        """Naming the packages is all that it takes."""


class _CheckpointIds:
    """The newest checkpoint is the one with the greatest id, so ids must go on rising after one that was added."""

    _TICK = 1 << 80

    def __init__(self) -> None:
        self._greatest = self._added = 0

    def stand_in(self, now: float, generator: Any, live: Any) -> str:
        return f"{6 << 76 | 2 << 62 | generator.getrandbits(62):032x}"  # with no time, which `served` gives it

    def served(self, number: int) -> int:
        if number < self._TICK or number <= self._added:
            number = self._added = (self._greatest // self._TICK + 1) * self._TICK + number % self._TICK
        self._greatest = max(self._greatest, number)
        return number


class CheckpointInstrumentor(FrameworkInstrumentor):
    """The ids of LangGraph's tasks and interrupts are derived from those of its checkpoints."""

    module = "langgraph.checkpoint.base.id"

    def patch(self, module: ModuleType) -> None:
        ids = _CheckpointIds()
        make = recorded_uuid("uuid6", Source(Kind.RANDOM, ids.stand_in, plain=True), ids.served)
        self.wrap_everywhere(module, "uuid6", make, within=("langgraph",))


INSTRUMENTORS = [LangChainInstrumentor, LangChainIdsInstrumentor, CheckpointInstrumentor]
