"""What the instrumentors of agent frameworks share."""

import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar

from pramana import call_site
from pramana.context import here
from pramana.instrumentors.base import Instrumentor
from pramana.shells import WRAPPED
from pramana_proto import origin
from pramana_proto.origin import package_of

Make = Callable[[Any], Callable[..., Any]]
_HOOKED = "_pramana_hooked"


class FrameworkInstrumentor(Instrumentor):
    packages: ClassVar[tuple[str, ...]] = ()  # whose generated ids and timestamps can reach a prompt

    def is_the_library(self, module: ModuleType) -> bool:
        """Applications have modules of their own with names such as `agents`."""
        return not origin.is_application(vars(module))

    def wrap_everywhere(self, module: ModuleType, name: str, make: Make, within: tuple[str, ...] = ()) -> None:
        """Also where modules of `packages`, or of those named, have already imported the function by name."""
        original, packages = getattr(module, name), (*self.packages, *within)
        self.wrap(module, name, make)
        for other in [other for key, other in list(sys.modules.items()) if package_of(key) in packages]:
            for alias in [alias for alias, value in getattr(other, "__dict__", {}).items() if value is original]:
                self.set(other, alias, getattr(module, name))

    def wrap_on_sight(self, instance: object, name: str, make: Make) -> None:
        """Wrap a method that users override, in whichever class gives it to this instance."""
        owner = next((cls for cls in type(instance).__mro__ if name in vars(cls)), None)
        method = owner and vars(owner)[name]
        # Its own mark, not one that `functools.wraps` has copied from a method that it overrides.
        if inspect.isfunction(method) and getattr(method, _HOOKED, None) is not method:
            self.wrap(owner, name, make)
            setattr(wrapper := vars(owner)[name], _HOOKED, wrapper)
        elif (
            method
            and not (inspect.isfunction(method) or hasattr(getattr(instance, name), WRAPPED))
            and (place := here())
        ):
            place.run.mode.gap(f"{type(instance).__qualname__}.{name} is no plain method: give it @pramana.tool")

    def _patch(self, module: ModuleType) -> None:
        if self.is_the_library(module):
            if not call_site.frameworks.issuperset(self.packages):
                call_site.frameworks.update(self.packages)
                call_site.forget()
            super()._patch(module)


def require(function: Any, *names: str) -> None:
    """Fail while patching, and not in the agent's call, if a parameter that a wrapper reads has gone."""
    if absent := [name for name in names if name not in inspect.signature(function).parameters]:
        raise AttributeError(f"{function.__qualname__} has no parameter {absent[0]}")


def argument(function: Any, name: str) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """Finds one argument among a call's, whether the library passes it by name or by place."""
    require(function, name)
    place = list(inspect.signature(function).parameters).index(name)
    return lambda args, kwargs: kwargs[name] if name in kwargs else args[place]
