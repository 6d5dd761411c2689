"""Tells each child process where it was started, so that its trace is linked."""

import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.instrumentors.base import Instrumentor
from pramana.script import PARENT, next_child


def _popen(original: Any) -> Callable[..., Any]:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        os.putenv(PARENT, link := next_child())
        # An environment of the caller's making gets the link only if it passes the instrumentation on.
        if (given := kwargs.get("env")) and dict(given).get("PYTHONPATH") == os.environ.get("PYTHONPATH", ""):
            kwargs["env"] = {**given, PARENT: link}
        original(self, *args, **kwargs)

    return __init__


def _spawn(original: Any) -> Callable[..., Any]:
    def spawnv_passfds(*args: Any, **kwargs: Any) -> Any:
        os.putenv(PARENT, next_child())
        return original(*args, **kwargs)

    return spawnv_passfds


class SubprocessInstrumentor(Instrumentor):
    module = "subprocess"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.Popen, "__init__", _popen)


class MultiprocessingInstrumentor(Instrumentor):
    module = "multiprocessing.util"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "spawnv_passfds", _spawn)


INSTRUMENTORS = [SubprocessInstrumentor, MultiprocessingInstrumentor]
