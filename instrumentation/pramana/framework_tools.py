"""A framework's tool call as a step. Of the layers that one call passes through, only the outermost is recorded."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pramana import shells
from pramana.call_site import printable
from pramana.context import Place, here
from pramana.shells import WRAPPED, Begun, Watch
from pramana.tools import Tool, covering, is_covered


class FrameworkCall(Struct, frozen=True):
    name: str
    arguments: dict[str, Any]
    owner: object = None  # the framework's own object for the tool
    functions: tuple[object, ...] = ()  # that it may call. If one has `@pramana.tool`, its options hold
    read_only: bool = False
    enter: bool = False

    def call(self, perform: Callable[[], Any]) -> Any:
        if (place := here()) is None or self._is_inner(place):
            return perform()
        begun = self._tool().begin(place, self.arguments, self.functions)
        token = covering.set(self._covers(begun))
        try:
            return shells.call(begun, perform, (), {})
        finally:
            covering.reset(token)

    async def acall(self, perform: Callable[[], Awaitable[Any]]) -> Any:
        if (place := here()) is None or self._is_inner(place):
            return await perform()
        begun, outer = await self._tool().abegin(place, self.arguments, self.functions), covering.get()
        covering.set(inner := self._covers(begun))
        try:
            return await shells.acall(begun, perform, (), {})
        finally:
            if covering.get() is inner:
                covering.set(outer)

    def _is_inner(self, place: Place) -> bool:
        """An adapter hands a call on under the same name, or without the prefix that it gave it."""
        return is_covered(self.owner, place) or (place.hidden and place.tool.endswith(self.name))

    def _declared(self) -> list[Tool]:
        found = (getattr(function, WRAPPED, None) for function in self.functions)
        return [tool for tool in found if isinstance(tool, Tool) and not tool.nested_run]

    def _tool(self) -> Tool:
        own = Tool(self.name, self.read_only, self.enter)
        return replace(next(iter(self._declared()), own), name=printable(self.name))

    def _covers(self, begun: Begun) -> Any:
        layers = (*self._declared(), *[self.owner] * (self.owner is not None))
        return (begun.place, layers) if isinstance(begun, Watch) else None
