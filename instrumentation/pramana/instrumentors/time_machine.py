"""time-machine writes into the C structures of the clock functions, so it must only ever get the real ones."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from pramana.instrumentors.base import Instrumentor
from pramana.instrumentors.clock import DatetimeInstrumentor, TimeInstrumentor


@contextmanager
def _real_clocks() -> Iterator[None]:
    with TimeInstrumentor().lifted(), DatetimeInstrumentor().lifted():
        yield


def _with_real_clocks(original: Any) -> Callable[..., Any]:
    def switch() -> None:
        with _real_clocks():
            original()

    return switch


class TimeMachineInstrumentor(Instrumentor):
    module = "_time_machine"

    def _instrument(self, **kwargs: Any) -> None:
        self._came_first = self.module in sys.modules
        super()._instrument(**kwargs)

    def patch(self, module: ModuleType) -> None:
        if not self._came_first and module.__spec__ and module.__spec__.loader:
            with _real_clocks():  # it took ours as it was imported, and has not used them yet
                module.__spec__.loader.exec_module(again := module_from_spec(module.__spec__))
            vars(module).update(vars(again))
        for name in vars(module).keys() & {"patch", "patch_if_needed", "unpatch"}:
            self.wrap(module, name, _with_real_clocks)


INSTRUMENTORS = [TimeMachineInstrumentor]
