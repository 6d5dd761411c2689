"""Ways to put a function in the place of a built-in one without the difference showing."""

import gc
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from pramana_proto import origin


class _FunctionObject:
    """Like a built-in function, it does not bind as a method and is pickled by name."""

    __wrapped__: Any

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` and `inspect` go by."""
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> Any:
        """A class method as its class's attribute. Either way, whoever loads it needs no Pramana."""
        return self.__wrapped__.__name__ if self.__module__ else self.__wrapped__.__reduce__()

    def __eq__(self, other: object) -> bool:
        return other is self or other == self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


def function_object(original: Any, replacement: Callable[..., Any], module: str = "") -> Any:
    """Calls go straight to `replacement`, with no frame in between."""
    module = module or original.__module__
    members = {"__call__": staticmethod(replacement), "__module__": module, "__doc__": original.__doc__}
    function = type(type(original).__name__, (_FunctionObject,), members)()
    function.__wrapped__ = original
    return function


class ClassMethod:
    """Takes the place of a built-in class method, given as its class's dict holds it."""

    def __init__(self, function: Callable[..., Any], original: Any) -> None:
        self._bind = lru_cache(256)(lambda cls: function_object(original.__get__(None, cls), partial(function, cls)))

    def __get__(self, instance: object, cls: type | None = None) -> Any:
        return self._bind(cls or type(instance))


def patch_builtin_type(cls: type, name: str, value: Any) -> None:
    """Set an attribute that Python would refuse to. Swapping in a subclass breaks pickle, pandas and pydantic."""
    import ctypes

    gc.get_referents(vars(cls))[0][name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))


def rebind(replaced: dict[int, Any]) -> None:
    """Reach what application modules took with `from time import time` before it was patched, by the original's id."""
    for module in list(sys.modules.values()):
        if type(module) is type(sys) and origin.is_application(vars(module)):
            namespace = vars(module)
            namespace.update({name: replaced[id(value)] for name, value in namespace.items() if id(value) in replaced})
