"""`pramana.agent`: names who decides."""

from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, TypeVar

from msgspec.structs import replace

from pramana import shells
from pramana.call_site import printable
from pramana.context import Place, current, here
from pramana.context_variables import context_variable
from pramana.shells import Watch

F = TypeVar("F", bound=Callable[..., Any])
_entered: ContextVar[tuple[ExitStack, ...]] = context_variable("pramana.agents", ())


class agent:
    """Names who decides within a block or, as a decorator, within each call of a function."""

    def __init__(self, name: str) -> None:
        self.name = printable(str(name))

    def __enter__(self) -> None:
        stack = ExitStack()
        if place := here():
            stack.callback(current.set, current.get())
            current.set(replace(place, agent=self.name))
            stack.enter_context(place.run.mode.agent(self.name))
        _entered.set((*_entered.get(), stack))

    def __exit__(self, *_: object) -> None:
        # A generator may be finished from another context than the one that it was begun in.
        if entered := _entered.get():
            _entered.set(entered[:-1])
            entered[-1].close()

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def __call__(self, function: F) -> F:
        def begin(*_: object) -> Watch | None:
            return _Acting(replace(place, agent=self.name)) if (place := here()) else None

        async def abegin(*_: object) -> Watch | None:
            return begin()

        wrapper: F = shells.wrap(function, begin, abegin)
        return wrapper


class _Acting(Watch):
    __slots__ = ("_stack",)

    def __init__(self, place: Place) -> None:
        self.place, self._stack = place, ExitStack()
        self._stack.enter_context(place.run.mode.agent(place.agent))

    def returned(self, value: Any) -> None:
        self._stack.close()

    def raised(self, error: BaseException) -> None:
        self._stack.close()
