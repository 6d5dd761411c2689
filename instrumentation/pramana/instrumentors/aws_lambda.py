"""AWS Lambda freezes a process that asks for its next event, and may never thaw it. So the spool is delivered first."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.instrumentors.base import Instrumentor
from pramana.startup import flush

_PATIENCE = 3.0  # the caller has its response by then


def _wait_next(original: Any) -> Callable[..., Any]:
    def wait_next_invocation(*args: Any, **kwargs: Any) -> Any:
        flush(_PATIENCE)
        return original(*args, **kwargs)

    return wait_next_invocation


class LambdaInstrumentor(Instrumentor):
    module, required = "awslambdaric.lambda_runtime_client", True

    def patch(self, module: ModuleType) -> None:
        self.wrap(module.LambdaRuntimeClient, "wait_next_invocation", _wait_next)


INSTRUMENTORS = [LambdaInstrumentor]
