"""Learns, in a fresh process, which libraries the agent imports, and which must not be imported ahead of it."""

import atexit
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from pramana_proto import origin

LEARN = "PRAMANA_LEARN"  # the runner asks for the list


@dataclass(frozen=True, slots=True)
class Libraries:
    modules: list[str]  # in the order in which their imports began
    barred: list[str]  # packages: the application's own, and those whose import depends on it


def package_of(module: str) -> str:
    return module.partition(".")[0]


class Learner:
    """Sees each import as a finder that finds nothing, and each variable that the application changes."""

    def __init__(self) -> None:
        self._modules: dict[str, None] = {}
        self._barred: set[str] = set()
        self._changed: set[str] = set()
        self._pid = os.getpid()
        self._tell: Callable[[dict[str, Any]], None] | None = None
        sys.meta_path.insert(0, self)
        self._watch_environment()
        atexit.register(self.report)

    def find_spec(self, name: str, *_: object) -> None:
        self._modules[name] = None

    def reports_to(self, tell: Callable[[dict[str, Any]], None], named: Iterable[str]) -> None:
        """Functions that are `named` as tools or runs are wrapped while their modules are imported."""
        self._tell = tell
        self._barred.update(map(package_of, re.findall(r"([\w.]+)\s*:", ",".join(named))))

    def report(self) -> None:
        if self._tell and os.getpid() == self._pid:
            loaded = sys.modules.copy()
            self._barred.update(package_of(name) for name, module in loaded.items() if _is_the_agents(name, module))
            modules = [name for name in list(self._modules) if name in loaded and package_of(name) not in self._barred]
            self._tell({"libraries": asdict(Libraries(modules, sorted(self._barred)))})
            self._tell = None

    def _watch_environment(self) -> None:
        table: Any = type(os.environ)
        get, put, remove = table.__getitem__, table.__setitem__, table.__delitem__

        def __getitem__(environ: Any, key: str) -> Any:
            if key in self._changed:
                self._barred.update(_libraries_being_imported())
            return get(environ, key)

        def __setitem__(environ: Any, key: str, value: str) -> None:
            if environ.get(key) != value and not _libraries_being_imported():
                self._changed.add(key)
            put(environ, key, value)

        def __delitem__(environ: Any, key: str) -> None:
            remove(environ, key)
            if not _libraries_being_imported():
                self._changed.add(key)

        table.__getitem__, table.__setitem__, table.__delitem__ = __getitem__, __setitem__, __delitem__


def _is_the_agents(name: str, module: object) -> bool:
    """Its own module, or something that it has put in a package's place, as with `pysqlite3` for `sqlite3`."""
    # Not `vars`, which would make a lazy module load.
    namespace = object.__getattribute__(module, "__dict__") if issubclass(type(module), type(sys)) else {}
    is_another = "." not in name and getattr(namespace.get("__spec__"), "name", None) != name
    return is_another or origin.is_application(namespace)


def _libraries_being_imported() -> set[str]:
    found, frame = set[str](), sys._getframe().f_back
    while frame is not None:
        name = str(frame.f_globals.get("__name__"))
        if frame.f_code.co_name == "<module>" and name != "__main__" and not origin.is_application(frame.f_globals):
            found.add(package_of(name))
        frame = frame.f_back
    return found - origin.OURS
