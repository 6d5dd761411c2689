"""Imports the agent's libraries once, in Python's start-up hook, and forks a child for each job.

A child returns from the hook, so Python goes on to run the user's program in it as it would in a new process.
"""

import gc
import os
import sys
import warnings
from importlib import import_module
from typing import IO, Any

import orjson

from pramana.instrumentors import instrument_all
from pramana_replayer.child.libraries import Libraries, package_of
from pramana_replayer.jobs.job import JOB, OUTPUT, SERVE, kill_tree


def serve() -> None:
    """Returns only in a child."""
    incoming, outgoing = map(int, os.environ.pop(SERVE).split())
    children: set[int] = set()
    with open(incoming, "rb") as requests, open(outgoing, "wb", buffering=0) as answers:
        instrument_all()
        _answer(answers, _preload(Libraries(**orjson.loads(requests.readline()))))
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
                return _become_child(request)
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


class _Guard:
    def __init__(self, barred: list[str]) -> None:
        self._barred, self.tripped = set(barred), 0

    def find_spec(self, name: str, *_: object) -> None:
        if package_of(name) in self._barred:
            self.tripped += 1
            raise _Barred


def _preload(libraries: Libraries) -> list[str]:
    """Returns the packages that cannot be shared, in which case this process is of no use.

    Those need a barred package, fail, print, or leave a thread or an open file behind.
    """
    guard, unfit = _Guard(libraries.barred), set[str]()
    sys.meta_path.insert(0, guard)
    before = _traces_left(guard)
    for name in libraries.modules:
        if name in sys.modules or package_of(name) in unfit:
            continue
        try:
            import_module(name)
        except BaseException:
            unfit.add(package_of(name))
        if (after := _traces_left(guard)) != before:
            unfit.add(package_of(name))
            before = after
    sys.meta_path.remove(guard)
    return sorted(unfit)


def _traces_left(guard: _Guard) -> tuple[int, ...]:
    sys.stdout.flush()
    if _threads() > 1:
        # Pools that know of `fork`, such as OpenBLAS's, stop for one and start again when they are needed.
        with warnings.catch_warnings(action="ignore"):
            os.waitpid(os.fork() or os._exit(0), 0)
    return guard.tripped, _threads(), len(os.listdir("/proc/self/fd")), os.fstat(1).st_size


def _threads() -> int:
    return len(os.listdir("/proc/self/task"))


def _answer(answers: IO[bytes], answer: Any) -> None:
    answers.write(orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE))
