"""What a fresh process tells a fork server, and how both see each import."""

import importlib
import os
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from pramana_replayer.jobs.job import JOB

Load = Callable[[str, Callable[[], Any]], Any]  # takes a module's name and a way to load it, and gives the module


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What programs set up for an import, and imports set up for them."""

    variables: dict[str, str]
    folder: str
    path: list[str]

    @staticmethod
    def now() -> "Surroundings":
        """The very same object while nothing changes."""
        # The raw variables, since decoding them all would cost a tenth of each import.
        return _surroundings(tuple(vars(os.environ)["_data"].items()), _working_folder(), tuple(map(str, sys.path)))

    def enter(self) -> None:
        present = self.now()
        for name in present.variables.keys() - self.variables.keys():
            del os.environ[name]
        os.environ.update(self.variables.items() - present.variables.items())
        os.chdir(self.folder)
        if self.path != present.path:
            sys.path[:] = self.path


@dataclass(slots=True)
class Libraries:
    ours: list[str]  # the modules that were there before the agent began
    surroundings: list[Surroundings] = field(default_factory=list)
    modules: dict[str, int] = field(default_factory=dict)  # in the order of their imports, each with its surroundings
    fingerprints: dict[str, dict[str, int]] = field(default_factory=dict)
    deliberate: set[str] = field(default_factory=set)  # modules whose mere import may be meant to change things
    barred: set[str] = field(default_factory=set)  # the application's own, and those that cannot be shared

    def leave_out(self, names: Collection[str]) -> None:
        self.modules = {name: at for name, at in self.modules.items() if not is_within(name, names)}


@lru_cache(maxsize=1)
def _surroundings(raw: tuple[tuple[bytes, bytes], ...], folder: str, path: tuple[str, ...]) -> Surroundings:
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in raw}
    variables.pop(JOB, None)
    return Surroundings(variables, folder, list(path))


def _working_folder() -> str:
    """Empty if it has been deleted, which does not keep Python from importing."""
    try:
        return os.getcwd()
    except OSError:
        return ""


def is_within(module: str, packages: Collection[str]) -> bool:
    while module and module not in packages:
        module = module.rpartition(".")[0]
    return bool(module)


def load_through(load: Load) -> Callable[[], None]:
    """Every module that is not there yet, after its parent. Returns how to stop.

    A finder would not do: it is not told when an import is over, and is also asked by code that only looks.
    """
    machinery = getattr(importlib, "_bootstrap")  # noqa: B009
    original = machinery._find_and_load

    def find_and_load(name: str, import_: Callable[[str], Any]) -> Any:
        if name not in sys.modules and (parent := name.rpartition(".")[0]) and parent not in sys.modules:
            import_(parent)
        return original(name, import_) if name in sys.modules else load(name, partial(original, name, import_))

    machinery._find_and_load = find_and_load
    return partial(setattr, machinery, "_find_and_load", original)
