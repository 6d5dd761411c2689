"""`@pramana.tool`, and the same for the tools of frameworks."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, overload

from msgspec import Struct

from pramana import shells
from pramana.arguments import Parameters
from pramana.call_site import claim, printable, step_site
from pramana.capture import Snapshot
from pramana.context import Place, here
from pramana.context_variables import context_variable
from pramana.seam import Call
from pramana.shells import WRAPPED, Begun
from pramana.value_steps import Answered, Performed
from pramana_proto.credential_names import KEY_ENDINGS
from pramana_proto.words import Form, Kind

F = TypeVar("F", bound=Callable[..., Any])
_TOOL, _VALUE = Kind.TOOL, Form.VALUE  # Python 3.11 is slow to look up an enum's member
# The place inside a framework's tool call, and the inner layers of that same call, which make no step of their own.
covering: ContextVar[tuple[Place, tuple[object, ...]] | None] = context_variable("pramana.covering", None)


class Tool(Struct, frozen=True):
    """Describes calls of one tool. What `begin` gives goes to `shells.call`, and `abegin` to `shells.acall`."""

    name: str
    read_only: bool = False
    enter: bool = False
    nested_run: bool = False
    layer: bool = False  # it is under another decorator, and only for calls that reach it from the side

    def begin(self, place: Place, arguments: dict[str, Any], functions: tuple[object, ...]) -> Begun:
        call, before = self._describe(place, arguments)
        ticket = place.run.mode.begin(call)
        return (
            Performed(call, ticket, arguments, before) if ticket.live else Answered(call, ticket, arguments, functions)
        )

    async def abegin(self, place: Place, arguments: dict[str, Any], functions: tuple[object, ...]) -> Begun:
        call, before = self._describe(place, arguments)
        ticket = await place.run.mode.abegin(call)
        return (
            Performed(call, ticket, arguments, before) if ticket.live else Answered(call, ticket, arguments, functions)
        )

    def wrap(self, function: Any, parameters: Parameters | None = None) -> Any:
        named, passes = (parameters or Parameters(function)).name, Tool.is_repeat if self.layer else is_covered
        functions = (function,)

        def begin(args: list[Any], kwargs: dict[str, Any]) -> Begun:
            if (place := here()) is None or passes(self, place):
                return None
            return self.begin(place, named(args, kwargs), functions)

        async def abegin(args: list[Any], kwargs: dict[str, Any]) -> Begun:
            if (place := here()) is None or passes(self, place):
                return None
            return await self.abegin(place, named(args, kwargs), functions)

        wrapper = shells.wrap(function, begin, abegin)
        setattr(wrapper.__func__ if type(wrapper) in (staticmethod, classmethod) else wrapper, WRAPPED, self)
        return wrapper

    def is_repeat(self, place: Place) -> bool:
        """Whether an outer layer has already made this call a step or a run."""
        outer = ("" if place.step else place.run.name) if self.nested_run else place.tool
        return outer == self.name or is_covered(self, place)

    def _describe(self, place: Place, arguments: dict[str, Any]) -> tuple[Call, dict[str, Any]]:
        snapshot, before = Snapshot(), {}
        for name, value in arguments.items():
            if type(value) is str and name.endswith(KEY_ENDINGS):
                snapshot.hide(value)  # now, before a request can show it to be a credential
            before[name] = snapshot.take(value)
        site, given = step_site(sys._getframe(3), place.lane), snapshot.payload(before)
        return Call(_TOOL, self.name, place, site, given, _VALUE, self.read_only, self.enter, self.nested_run), before


def is_covered(layer: object, place: Place) -> bool:
    if (covered := covering.get()) is None:
        return False
    return place.run is covered[0].run and place.step == covered[0].step and any(layer is one for one in covered[1])


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # of a partial
    return printable(getattr(function, "__qualname__", type(function).__qualname__).rpartition("<locals>.")[2])


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, read_only: bool = False, enter: bool = False) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, read_only: bool = False, enter: bool = False) -> Any:
    """Record each call of a function, coroutine function, generator or method. A replay serves it and does not run it.

    `read_only` says that it changes nothing, so that a comparison may serve it out of order.
    With `enter`, it runs in a replay too, and the steps that it takes are served.
    """
    claim(sys._getframe(1).f_globals)

    def decorate(function: Any) -> Any:
        return Tool(name_of(function), read_only, enter).wrap(function)

    return decorate if function is None else decorate(function)
