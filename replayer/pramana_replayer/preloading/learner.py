"""Learns, in a fresh process, which libraries the agent imports, in which surroundings, and how they come out."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from traceback import walk_stack
from typing import Any

import msgspec

from pramana.named import listed
from pramana_proto import origin
from pramana_proto.origin import package_of
from pramana_replayer.preloading.fingerprints import Fingerprints, namespace_of
from pramana_replayer.preloading.libraries import (
    Libraries,
    Surroundings,
    is_within,
    load_through,
)

_SELF_CONTAINED = sys.stdlib_module_names | origin.OURS
_MACHINERY = {"importlib", "_frozen_importlib", "pramana_replayer"}


class Learner:
    def __init__(self, file: Path, named: Iterable[str]) -> None:
        """Functions that are `named` as tools or runs are wrapped while their modules are imported."""
        self._file, self._pid = file, os.getpid()
        self._found = Libraries(list(sys.modules))
        self._found.barred.update(map(package_of, listed(",".join(named)).values()))
        self._fingerprints = Fingerprints()
        load_through(self._load)

    def end(self) -> None:
        if os.getpid() == self._pid:
            found, loaded = self._found, sys.modules.copy()
            found.barred.update(package_of(name) for name, module in loaded.items() if _is_the_agents(name, module))
            found.leave_out(found.barred | (found.modules.keys() - loaded.keys()))
            found.ours = [name for name in found.ours if not is_within(name, found.barred)]
            with suppress(UnicodeError):  # a variable or folder that is not text: nothing is shared
                self._file.write_bytes(msgspec.msgpack.encode(found))

    def _load(self, name: str, load: Callable[[], Any]) -> Any:
        found = self._found
        if found.surroundings[-1:] != [now := Surroundings.now()]:
            found.surroundings.append(now)
        found.modules.pop(name, None)  # an attempt that failed
        found.modules[name] = len(found.surroundings) - 1
        if package_of(name) not in _SELF_CONTAINED and ("." not in name or _is_asked_by_the_agent()):
            found.deliberate.add(name)
        module = load()
        found.fingerprints[name] = self._fingerprints.of(module)
        return module


def _is_asked_by_the_agent() -> bool:
    """Rather than by a library that puts off loading its own parts."""
    askers = (frame.f_globals for frame, _ in walk_stack(sys._getframe()))
    asker = next((one for one in askers if package_of(str(one.get("__name__"))) not in _MACHINERY), {})
    return origin.is_application(asker)


def _is_the_agents(name: str, module: object) -> bool:
    """Its own module, or something that it has put in a package's place, as with `pysqlite3` for `sqlite3`."""
    namespace = namespace_of(module)
    is_another = "." not in name and getattr(namespace.get("__spec__"), "name", None) != name
    return is_another or origin.is_application(namespace)
