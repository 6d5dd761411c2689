"""The runner's side of the fork servers: one for each environment that more than one trace needs."""

import os
import select
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from tempfile import TemporaryFile
from typing import Any

import orjson

from pramana_replayer.child.libraries import LEARN, Libraries, package_of
from pramana_replayer.jobs.job import SERVE, Job, kill_tree
from pramana_replayer.jobs.runner import Launch, Process, Watch

_MOST_SERVERS = 4  # idle ones
_MOST_REMEMBERED = 64  # environments
_MOST_ATTEMPTS = 4
_PATIENCE = 60  # seconds, for all but the imports


@cache
def can_fork() -> bool:
    """Linux alone can count a process's threads, and wait for another's child."""
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (AttributeError, OSError):
        return False
    return os.path.isdir("/proc/self/task")


class Server:
    def __init__(self, launch: Launch) -> None:
        (incoming, requests), (answers, outgoing) = os.pipe(), os.pipe()
        self._requests, self._answers = open(requests, "wb", buffering=0), open(answers, "rb")  # noqa: SIM115
        self._lock = threading.Lock()
        try:
            with TemporaryFile() as printed:
                variables = {SERVE: f"{incoming} {outgoing}"}
                self.process = launch.spawn(variables, printed, subprocess.DEVNULL, (incoming, outgoing))
        finally:
            os.close(incoming)
            os.close(outgoing)

    def ask(self, request: Any, timeout: float | None = _PATIENCE) -> Any:
        """None if the server has died or hangs."""
        with self._lock, suppress(OSError, ValueError):
            self._requests.write(orjson.dumps(request, option=orjson.OPT_APPEND_NEWLINE))
            if _is_ready(self._answers.fileno(), timeout):
                return orjson.loads(self._answers.readline())
            kill_tree(self.process.pid)
        return None

    def close(self) -> None:
        self._requests.close()
        self._answers.close()
        kill_tree(self.process.pid)
        self.process.wait()


class Forked:
    """A server's child. The server reaps it only when asked to, so until then its id is no other process's."""

    forked = True

    def __init__(self, server: Server, pid: int) -> None:
        self._server, self.pid = server, pid

    def ends_within(self, timeout: float | None) -> bool:
        try:
            descriptor = os.pidfd_open(self.pid)
        except ProcessLookupError:
            return True
        try:
            return _is_ready(descriptor, timeout)
        finally:
            os.close(descriptor)

    def reap(self) -> int:
        code = self._server.ask(self.pid)
        return -1 if code is None else int(code)


class _Environment:
    def __init__(self) -> None:
        self.libraries: Libraries | None = None  # until a fresh process has told them
        self.server: Server | None = None
        self.hopeless = False
        self.users = 0
        self.starting = threading.Lock()

    def stop_server(self) -> None:
        if self.server:
            self.server.close()
        self.server = None


class Forks:
    """Safe for many threads."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._known: dict[object, _Environment] = {}  # the last one used is last
        self._lock = threading.Lock()

    @contextmanager
    def child(self, launch: Launch) -> Iterator[Process]:
        """The job's process: a fork, or else a fresh one, which tells the libraries for the next."""
        with self._using(launch) as known:
            with known.starting:
                if known.libraries and not (known.server or known.hopeless):
                    known.server = self._start(launch, known.libraries)
                    known.hopeless = known.server is None
            server = None if known.hopeless else known.server
            if server is None:
                yield launch.start({} if known.libraries else {LEARN: "1"})
                known.libraries = known.libraries or _learned(launch.job)
            elif pid := server.ask(str(launch.job.folder)):
                yield Forked(server, pid)
            else:
                known.hopeless = True
                yield launch.start()

    def close(self) -> None:
        for known in self._known.values():
            known.stop_server()

    @contextmanager
    def _using(self, launch: Launch) -> Iterator[_Environment]:
        key: object = (
            launch.job.driver,
            launch.job.named,
            launch.target,
            frozenset(launch.env.items()),
            launch.block_network,
        )
        with self._lock:
            known = self._known.pop(key) if key in self._known else _Environment()
            self._known[key] = known
            known.users += 1
        try:
            yield known
        finally:
            with self._lock:
                known.users -= 1
                idle = {key: other for key, other in self._known.items() if not other.users}
                for other in [other for other in idle.values() if other.server][:-_MOST_SERVERS]:
                    other.stop_server()
                for old in list(idle)[:-_MOST_REMEMBERED]:
                    self._known.pop(old).stop_server()

    def _start(self, launch: Launch, libraries: Libraries) -> Server | None:
        for _ in range(_MOST_ATTEMPTS):
            server = Server(launch)
            try:
                with self._watch(server.process.pid):
                    unfit = server.ask(asdict(libraries), launch.timeout)
            except BaseException:
                server.close()
                raise
            if unfit == []:
                return server
            server.close()
            if unfit is None:
                break
            libraries.modules[:] = [name for name in libraries.modules if package_of(name) not in unfit]
            libraries.barred.extend(unfit)
        return None


def _learned(job: Job) -> Libraries | None:
    return next((Libraries(**report["libraries"]) for report in job.reports() if "libraries" in report), None)


def _is_ready(descriptor: int, timeout: float | None) -> bool:
    waiting = select.poll()
    waiting.register(descriptor, select.POLLIN)
    return bool(waiting.poll(None if timeout is None else min(timeout, 2e6) * 1000))
