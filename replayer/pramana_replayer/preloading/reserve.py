"""Keeps preloaded modules out of a fork's sight until it imports them, and notices if it is unlike a fresh process."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from pramana_replayer.preloading.fingerprints import namespace_of
from pramana_replayer.preloading.libraries import Surroundings, load_through


@dataclass(frozen=True, slots=True, eq=False)
class Import:
    """One import, with all the modules that it brought in."""

    name: str
    modules: dict[str, ModuleType]
    before: Surroundings
    after: Surroundings
    deliberate: bool  # it may have changed other modules, so it must not be there unless the agent asks for it
    links: list[tuple[dict[str, Any], str, ModuleType]] = field(default_factory=list)  # from packages that came earlier

    def hide(self) -> None:
        for name, module in self.modules.items():
            package, _, attribute = name.rpartition(".")
            parent = {} if package in self.modules else namespace_of(sys.modules.get(package))
            if parent.get(attribute) is module:
                self.links.append((parent, attribute, parent.pop(attribute)))
            sys.modules.pop(name, None)

    def show(self) -> None:
        for parent, attribute, module in self.links:
            parent[attribute] = module
        sys.modules.update(self.modules)  # last, since another thread may take them from here at once


class Reserve:
    def __init__(self, imports: list[Import]) -> None:
        self._waiting = deque(imports)
        self._holding = {name: one for one in imports for name in one.modules}
        self._lock = threading.RLock()
        for one in reversed(imports):
            one.hide()

    def open(self, give_up: Callable[[list[str]], object]) -> None:
        """In a fork. `give_up` is told of the modules that should not have been preloaded, and ends the process."""
        self._give_up, self._pid = give_up, os.getpid()
        load_through(self._load)

    def end(self) -> None:
        if os.getpid() == self._pid:
            self._insist([one for one in self._waiting if one.deliberate])

    def _load(self, name: str, load: Callable[[], Any]) -> Any:
        if (wanted := self._holding.get(name)) is None:
            return load()
        with self._lock:
            if wanted in self._waiting:
                # It may need any of those before it.
                due = [self._waiting.popleft() for _ in range(self._waiting.index(wanted) + 1)]
                self._insist([one for one in due if one.deliberate and one.name != name])
                self._insist([wanted, *self._waiting] if Surroundings.now() != wanted.before else [])
                for one in due:
                    one.show()
                if wanted.after != wanted.before:
                    wanted.after.enter()
        return load()

    def _insist(self, unlike: list[Import]) -> None:
        if unlike:
            self._give_up([name for one in unlike for name in one.modules])
