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
    _home: tuple[str, str]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return self._home[1]

    def __eq__(self, other: object) -> bool:
        return other is self or other == self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


def function_object(original: Any, replacement: Callable[..., Any], module: str = "") -> Any:
    """Calls go straight to `replacement`, with no frame in between."""
    home = module or original.__module__, original.__name__
    members = {"__call__": staticmethod(replacement), "__module__": home[0], "__doc__": original.__doc__, "_home": home}
    function = type(type(original).__name__, (_FunctionObject,), members)()
    function.__wrapped__ = original
    return function


class _Bound(partial[Any]):
    """Like a built-in class method, it is pickled as its class's attribute, so whoever loads it needs no Pramana."""

    __self__: type
    __name__: str

    def __get__(self, *_: object) -> "_Bound":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.__self__, self.__name__)

    def __repr__(self) -> str:
        return f"<built-in method {self.__name__} of {self.__self__!r}>"


class ClassMethod:
    """Takes the place of the built-in class method of the same name."""

    def __init__(self, function: Callable[..., Any], original: Any) -> None:
        function.__annotations__ = {}  # which newer Pythons would show in its signature

        @lru_cache(maxsize=256)
        def bind(cls: type) -> _Bound:
            bound, name = _Bound(function, cls), function.__name__
            vars(bound).update(__self__=cls, __name__=name, __qualname__=f"{cls.__name__}.{name}")
            vars(bound).update(__doc__=original.__doc__, __text_signature__=original.__text_signature__)
            return bound

        self._bind = bind

    def __get__(self, instance: object, cls: type | None = None) -> _Bound:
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
