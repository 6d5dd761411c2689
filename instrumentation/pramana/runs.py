"""`@pramana.run`: one call, one trace."""

import sys
from collections.abc import Callable
from inspect import unwrap
from typing import Any, TypeVar, overload

from pramana import shells
from pramana.arguments import Parameters
from pramana.call_site import claim, site_of
from pramana.capture import Snapshot, capture
from pramana.context import Place, Run, here, one_run
from pramana.seam import Opening, Wait
from pramana.shells import Watch, outcome_of
from pramana.tools import Tool, name_of
from pramana_proto.words import Outcome, RunKind

F = TypeVar("F", bound=Callable[..., Any])


class Running(Watch):
    """Ends a run with the result of the call that it is."""

    __slots__ = ("_result", "_snapshot", "run")

    def __init__(self, opening: Opening, agent: str = "") -> None:
        self.run = Run(opening)
        self.place = Place(self.run, self.run.lane, agent)
        self._snapshot = Snapshot()
        self._result: dict[str, Any] = {}

    def yielded(self, item: Any) -> None:
        self._snapshot.add_item(item)

    def last_wait(self) -> Wait | None:
        return self.run.mode.last_wait()

    def returned(self, value: Any) -> None:
        self._result["value"] = self._snapshot.take(value)
        self.run.end(Outcome.RETURNED, self._snapshot.payload(self._result, parts=True))

    def raised(self, error: BaseException) -> None:
        if (outcome := outcome_of(error)) is Outcome.RAISED:
            self._result["error"] = self._snapshot.take(error)
        self.run.end(outcome, self._snapshot.payload(self._result, parts=True), type(error).__qualname__)


@overload
def run(function: F, /) -> F: ...
@overload
def run() -> Callable[[F], F]: ...
def run(function: Any = None, /) -> Any:
    """Make each call of a function a run with a trace of its own. Its arguments and result are recorded."""
    claim(sys._getframe(1).f_globals)
    return as_run if function is None else as_run(function)


def as_run(function: Any, *, layer: bool = False) -> Any:
    if one_run:
        return function
    name, site, parameters = name_of(function), site_of(unwrap(function)), Parameters(function)
    # To the run around it, this one is a tool: replaying that run serves it whole.
    step = Tool(name, nested_run=True, layer=layer)

    def begin(args: list[Any], kwargs: dict[str, Any]) -> Running | None:
        if (outer := here()) is None or (layer and step.is_repeat(outer)):
            return None
        link = f"{outer.run.mode.trace_id}:{outer.step}" if outer.run.kind is RunKind.FUNCTION else ""
        running = Running(
            Opening(RunKind.FUNCTION, name, site, capture(parameters.name(args, kwargs)), link), outer.agent
        )
        outer.run.mode.nested(outer.step, running.run.mode.trace_id)
        if (given := running.run.mode.given) is not None:
            parameters.replace(args, kwargs, given)
        return running

    async def abegin(args: list[Any], kwargs: dict[str, Any]) -> Running | None:
        return begin(args, kwargs)

    return step.wrap(shells.wrap(function, begin, abegin), parameters)
