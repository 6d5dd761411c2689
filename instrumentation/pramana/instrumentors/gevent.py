"""A greenlet starts with an empty context. One of gevent's is given the run, and the lane, that started it."""

from contextlib import suppress
from contextvars import Context
from types import ModuleType
from typing import Any

from pramana.context import current
from pramana.instrumentors.base import Instrumentor


def _inherit(greenlet: Any) -> None:
    if place := current.get():
        if greenlet.gr_context is None:
            greenlet.gr_context = Context()
        with suppress(RuntimeError):  # it was given one that is in use
            greenlet.gr_context.run(current.set, place)


class GeventInstrumentor(Instrumentor):
    module = "gevent"

    def patch(self, module: ModuleType) -> None:
        module.Greenlet.add_spawn_callback(_inherit)


INSTRUMENTORS = [GeventInstrumentor]
