"""The runner's side of the fork servers: one for each environment that more than one trace needs."""

import os
import select
import subprocess
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec
import orjson

from pramana_replayer.jobs.job import LEARN, SERVE, kill_tree
from pramana_replayer.jobs.linux import memfd_create, pidfd_open
from pramana_replayer.jobs.runner import Launch, Ran, Watch
from pramana_replayer.preloading.libraries import Libraries

_MOST_SERVERS = 4  # idle ones
_MOST_REMEMBERED = 64  # environments
_MOST_ATTEMPTS = 8  # at a server for one environment
_PATIENCE = 60  # seconds, for all but the imports


@cache
def can_fork() -> bool:
    """Linux alone can count a process's threads, and wait for another's child."""
    try:
        os.close(pidfd_open(os.getpid()))
        os.close(memfd_create("pramana"))
    except OSError:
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
            descriptor = pidfd_open(self.pid)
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
        self.retired: list[Server] = []  # their forks may still be running
        self.attempts = 0  # servers started
        self.users = 0
        self.starting = threading.Lock()

    def retire(self, server: Server, unshared: Collection[str]) -> None:
        assert self.libraries is not None
        with self.starting:
            self.libraries.leave_out(unshared)
            if server is self.server:
                self.retired.append(server)
                self.server = None

    def stop_servers(self) -> None:
        for server in filter(None, [*self.retired, self.server]):
            server.close()
        self.attempts -= self.server is not None  # it was sound
        self.server, self.retired = None, []


class Forks:
    """Safe for many threads."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._known: dict[object, _Environment] = {}  # the last one used is last
        self._lock = threading.Lock()

    def run(self, launch: Launch, *, more_to_come: bool) -> Ran:
        """In a fork, or else in a fresh process, which tells the libraries if there are `more_to_come`."""
        with self._using(launch) as known:
            if known.libraries is None and more_to_come:
                with _memory() as lesson:
                    ran = launch.run(self._watch, {LEARN: str(lesson)})
                    with suppress(msgspec.DecodeError):  # it died first
                        known.libraries = known.libraries or msgspec.msgpack.decode(lesson.read_bytes(), type=Libraries)
                return ran
            with known.starting:
                if known.libraries and not known.server:
                    known.server = self._start(launch, known, known.libraries)
                server = known.server
            given_up: list[dict[str, Any]] = []
            if server and (pid := server.ask(str(launch.job.folder))):
                ran = launch.finish(Forked(server, pid), self._watch)
                if not ran.all("unshared"):
                    return ran
                given_up = ran.reports
                launch.job.start_over()
            if server:
                known.retire(server, {name for report in given_up for name in report.get("unshared", ())})
            return replace(launch.run(self._watch), given_up=given_up)

    def close(self) -> None:
        for known in self._known.values():
            known.stop_servers()

    @contextmanager
    def _using(self, launch: Launch) -> Iterator[_Environment]:
        key: object = launch.job.driver, launch.job.named, launch.target, frozenset(launch.env.items())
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
                    other.stop_servers()
                for old in list(idle)[:-_MOST_REMEMBERED]:
                    self._known.pop(old).stop_servers()

    def _start(self, launch: Launch, known: _Environment, libraries: Libraries) -> Server | None:
        """A value that a module has otherwise than in the fresh process is the agent's doing, if two servers agree.

        If they do not, it is a time, an address or the like, which no two processes share.
        """
        earlier: dict[tuple[str, str], int | None] = {}
        while known.attempts < _MOST_ATTEMPTS:
            known.attempts += 1
            with ExitStack() as unless_sound, _memory() as lesson:
                lesson.write_bytes(msgspec.msgpack.encode(libraries))
                unless_sound.callback((server := Server(launch)).close)
                with self._watch(server.process.pid):
                    faults = server.ask(str(lesson), launch.timeout)
                if faults is None:
                    break
                different = {(module, name): value for module, name, value in faults["different"]}
                suspects = {key for key, value in different.items() if earlier.get(key, value) == value}
                if not (suspects or faults["unfit"]):
                    unless_sound.pop_all()
                    return server
            libraries.barred.update(faults["unfit"], (module for module, _ in suspects & earlier.keys()))
            libraries.leave_out(libraries.barred)
            earlier = different
        known.attempts = _MOST_ATTEMPTS
        return None


@contextmanager
def _memory() -> Iterator[Path]:
    """A file that is on no disk, since the agent's environment variables pass through it."""
    with open(memfd_create("pramana-libraries"), "rb") as file:
        yield Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")


def _is_ready(descriptor: int, timeout: float | None) -> bool:
    waiting = select.poll()
    waiting.register(descriptor, select.POLLIN)
    return bool(waiting.poll(None if timeout is None else min(timeout, 2e6) * 1000))
