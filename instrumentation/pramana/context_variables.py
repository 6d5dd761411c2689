"""Context variables that a finaliser may set.

Python 3.11 can collect garbage halfway through setting any context variable. If a finaliser then sets another, the
table that the first is reading is freed, and the process crashes. Tools, generators and streams are all reached from
finalisers, so during a collection that table is kept alive. Later versions collect only between instructions.
"""

import gc
import sys
from collections import OrderedDict
from contextvars import Context, ContextVar, Token, copy_context
from typing import Any, TypeVar, cast

T = TypeVar("T")
_GUARDED = sys.version_info < (3, 12)
_phases = OrderedDict.fromkeys(("start", "stop"))  # of the collector; the latest is last
_COLLECTING = OrderedDict.fromkeys(("stop", "start"))
_kept: list[Context] = []


def context_variable(name: str, default: T) -> ContextVar[T]:
    variable = ContextVar(name, default=default)
    return cast(ContextVar[T], _Guarded(variable)) if _GUARDED else variable


class _Guarded:
    __slots__ = ("_variable", "get")

    def __init__(self, variable: ContextVar[Any]) -> None:
        self._variable, self.get = variable, variable.get

    def set(self, value: Any) -> Token[Any]:
        _keep_table()
        return self._variable.set(value)

    def reset(self, token: Token[Any]) -> None:
        _keep_table()
        self._variable.reset(token)


def _keep_table() -> None:
    if _phases == _COLLECTING:  # in one step: another thread may begin to collect
        _kept.append(copy_context())
    elif _kept:
        _kept.clear()


if _GUARDED:
    # Not a Python function, which would let threads switch inside any C code that allocates.
    gc.callbacks.append(_phases.move_to_end)  # type: ignore[arg-type]
