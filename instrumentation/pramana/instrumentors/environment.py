"""Says when the environment changes, so that it need not be searched for new secrets before every payload."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.instrumentors.base import Instrumentor
from pramana.privacy.placeholders import secrets


def _changing(original: Any) -> Callable[..., Any]:
    def change(*args: Any, **kwargs: Any) -> Any:
        with secrets.lock:
            secrets.variables.is_stale = True  # already, for a thread that reads the new value at once
            try:
                return original(*args, **kwargs)
            finally:
                secrets.variables.is_stale = True

    return change


class EnvironmentInstrumentor(Instrumentor):
    module = "os"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module._Environ, "__setitem__", _changing)
        if hasattr(module, "reload_environ"):
            self.wrap(module, "reload_environ", _changing)
        if type(module.environ) is module._Environ:
            secrets.variables.watched, secrets.variables.is_stale = module.environ, True

    def _uninstrument(self, **kwargs: Any) -> None:
        secrets.variables.watched = None
        super()._uninstrument(**kwargs)


INSTRUMENTORS = [EnvironmentInstrumentor]
