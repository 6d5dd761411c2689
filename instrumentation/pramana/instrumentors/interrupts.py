"""Ctrl-C where it is no outcome of a step or a read. The trace notes it, so that a replay can do the same."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana import context
from pramana.context import Run
from pramana.instrumentors.base import Instrumentor
from pramana_proto.words import INTERRUPT


def note_interrupt(run: Run | None) -> None:
    if run and not run.ended:
        run.mode.note(INTERRUPT, "Ctrl-C")


def _on_sigint(original: Any) -> Callable[..., Any]:
    def on_sigint(*args: Any, **kwargs: Any) -> Any:
        note_interrupt(context.process)  # a run inside it is merely cancelled
        return original(*args, **kwargs)

    return on_sigint


class RunnerInstrumentor(Instrumentor):
    module = "asyncio"

    def patch(self, module: ModuleType) -> None:
        # No decision is lost without this seam, so it is no gap if it has moved.
        if hasattr(module.Runner, "_on_sigint"):
            self.wrap(module.Runner, "_on_sigint", _on_sigint)


INSTRUMENTORS = [RunnerInstrumentor]
