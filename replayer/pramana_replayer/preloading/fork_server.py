"""Imports the agent's libraries once, in Python's start-up hook, and forks a child for each job.

A child returns from the hook, so Python goes on to run the user's program in it as it would in a new process.
"""

import gc
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

import msgspec
import orjson

from pramana.instrumentors import instrument_all
from pramana_replayer.child import driver
from pramana_replayer.jobs.job import JOB, OUTPUT, SERVE, kill_tree
from pramana_replayer.preloading.fingerprints import Fingerprints
from pramana_replayer.preloading.libraries import Libraries, Surroundings, is_within, load_through
from pramana_replayer.preloading.reserve import Import, Reserve


def serve() -> Reserve:
    """Returns only in a child."""
    incoming, outgoing = map(int, os.environ.pop(SERVE).split())
    children: set[int] = set()
    with open(incoming, "rb") as requests, open(outgoing, "wb", buffering=0) as answers:
        instrument_all()
        driver.stay_local()
        driver.watched_script()
        with open(orjson.loads(requests.readline()), "rb") as file:
            reserve, faults = _Preloader(msgspec.msgpack.decode(file.read(), type=Libraries)).load_all()
        _answer(answers, faults)
        gc.freeze()  # a child's collections would copy every page
        for request in map(orjson.loads, requests):
            if isinstance(request, int):
                children.discard(request)
                _answer(answers, os.waitstatus_to_exitcode(os.waitpid(request, 0)[1]))
            elif _threads() > 1:
                _answer(answers, None)
            elif child := os.fork():
                children.add(child)
                _answer(answers, child)
            else:
                _become_child(request)
                return reserve
    for child in children:  # the runner has gone
        kill_tree(child)
    os._exit(0)


def _become_child(folder: str) -> None:
    os.setsid()
    output = os.open(os.path.join(folder, OUTPUT), os.O_WRONLY | os.O_CREAT, 0o600)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.environ[JOB] = folder


class _Barred(BaseException):
    """Not an `ImportError`, which a library would take for the absence of an option."""


class _Preloader:
    def __init__(self, libraries: Libraries) -> None:
        for name in libraries.ours:
            with suppress(ImportError):  # some are only put there
                import_module(name)
        self._libraries, self._fingerprints = libraries, Fingerprints()
        self._refusals = 0
        self._different: list[tuple[str, str, int | None]] = []

    def load_all(self) -> tuple[Reserve, dict[str, list[Any]]]:
        """With the faults, any of which make this process of no use.

        `unfit` modules need a barred one, fail, print, or leave a thread or an open file behind. `different` has each
        module, name and fingerprint that is not as it was in the fresh process.
        """
        libraries, original = self._libraries, Surroundings.now()
        imports, unfit = list[Import](), set[str]()
        stop, left = load_through(self._load), self._traces_left()
        for name, at in libraries.modules.items():
            if name in sys.modules or is_within(name, unfit):
                continue
            present, before = sys.modules.copy(), libraries.surroundings[at]
            try:
                before.enter()
                import_module(name)
            except BaseException:
                unfit.add(name)
            if left != (left := self._traces_left()):
                unfit.add(name)
            new = {name: module for name, module in sys.modules.items() if name not in present}
            imports.append(Import(name, new, before, Surroundings.now(), not libraries.deliberate.isdisjoint(new)))
        stop()
        original.enter()
        return Reserve(imports), {"unfit": sorted(unfit), "different": self._different}

    def _load(self, name: str, load: Callable[[], Any]) -> Any:
        if is_within(name, self._libraries.barred):
            self._refusals += 1
            raise _Barred
        module = load()
        found, fresh = self._fingerprints.of(module), self._libraries.fingerprints.get(name, {})
        self._different += [(name, key, found.get(key)) for key in fresh | found if fresh.get(key) != found.get(key)]
        return module

    def _traces_left(self) -> tuple[int, ...]:
        sys.stdout.flush()
        if _threads() > 1:
            # Pools that know of `fork`, such as OpenBLAS's, stop for one and start again when they are needed.
            with warnings.catch_warnings(action="ignore"):
                os.waitpid(os.fork() or os._exit(0), 0)
        return self._refusals, _threads(), len(os.listdir("/proc/self/fd")), os.fstat(1).st_size


def _threads() -> int:
    return len(os.listdir("/proc/self/task"))


def _answer(answers: IO[bytes], answer: Any) -> None:
    answers.write(orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE))
