"""One instrumentor for each library. The OTel entry point loads them all, in one go to keep start-up short."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from pramana.patching import rebind
from pramana.startup import instrument

# Each is `INSTRUMENTORS` in the module of that name here.
MODULES = [
    "clock",
    "time_machine",
    "randomness",
    "secret_tokens",
    "environment",
    "temporary_names",
    "script_input",
    "passwords",
    "interrupts",
    "tracebacks",
    "tasks",
    "threads",
    "gevent",
    "timers",
    "waits",
    "http",
    "model_sdks",
    "other_clients",
    "traffic",
    "processes",
    "servers",
    "aws_lambda",
    "generated_ids",
    "span_ids",
    "numpy",
    "langchain",
    "pydantic_ai",
    "openai_agents",
    "mcp",
]


class PramanaInstrumentor(BaseInstrumentor):
    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def _instrument(self, **kwargs: Any) -> None:
        instrument()

    def _uninstrument(self, **kwargs: Any) -> None:
        for instrumentor in all_instrumentors():
            instrumentor.uninstrument()


def instrument_all() -> None:
    replaced: dict[int, Any] = {}
    for instrumentor in all_instrumentors():
        if not instrumentor.is_instrumented_by_opentelemetry:  # a fork server's child has them already
            instrumentor.instrument(skip_dep_check=True)
            replaced |= instrumentor.replaced
    if replaced:
        rebind(replaced)


def all_instrumentors() -> list[Any]:
    return [cls() for name in MODULES for cls in import_module(f"{__name__}.{name}").INSTRUMENTORS]
