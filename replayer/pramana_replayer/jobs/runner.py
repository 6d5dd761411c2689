"""Runs one job in a process tree of its own, and collects what that reports."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any, Protocol

from pramana.privacy.placeholders import secrets
from pramana_exporter.store import Store
from pramana_proto.trace import Trace
from pramana_proto.words import RunKind
from pramana_replayer.child import network
from pramana_replayer.jobs.job import JOB, OUTPUT, STDIN, Job, kill_tree
from pramana_replayer.jobs.target import Target
from pramana_replayer.traces.companions import companions

_OUTPUT_KEPT = 4000


@dataclass(frozen=True, slots=True)
class Ran:
    reports: list[dict[str, Any]]
    exit_code: int | None  # None if it ran out of time
    output: str
    seconds: float
    forked: bool = False
    given_up: Sequence[dict[str, Any]] = ()  # the reports of a fork that this fresh process took the place of

    def all(self, key: str) -> list[Any]:
        return [report[key] for report in self.reports if key in report]


@contextmanager
def prepared(driver: str, options: dict[str, Any], trace: Trace, entries: list[bytes], store: Store) -> Iterator[Job]:
    """A job for a trace, with the traces that go with it. `store` is the one that it was selected from."""
    with TemporaryDirectory(prefix="pramana-") as folder:
        job = Job(Path(folder), driver, trace.id, options, named=f"{trace.open.tools},{trace.open.runs}")
        job.add_trace(trace.id, entries)
        for companion in companions(trace, store):
            job.add_trace(companion.id, companion.entries)
            if companion.link:
                job.children[companion.link] = companion.id
            else:
                job = replace(job, prelude=companion.id)
        job.save()
        yield job


class Process(Protocol):
    """The head of a process group."""

    pid: int
    forked: bool

    def ends_within(self, timeout: float | None) -> bool: ...

    def reap(self) -> int: ...


Watch = Callable[[int], AbstractContextManager[object]]  # is told of a process for as long as that is waited for


@dataclass(frozen=True, slots=True)
class Launch:
    job: Job
    target: Target
    env: dict[str, str]
    timeout: float | None
    pass_through: bool = False  # the program's stdout and stderr
    block_network: bool = True

    def run(self, watch: Watch = nullcontext, variables: dict[str, str] | None = None) -> Ran:
        """In a fresh process. For many jobs, see `Corpus.run`."""
        with nullcontext() if self.pass_through else (self.job.folder / OUTPUT).open("wb") as output:
            process = _Fresh(self.spawn({JOB: str(self.job.folder), **(variables or {})}, output, output))
        return self.finish(process, watch)

    def spawn(
        self, variables: dict[str, str], stdout: Any, stderr: Any, kept: tuple[int, ...] = ()
    ) -> "subprocess.Popen[bytes]":
        given = self.job.folder / STDIN
        with open(given if given.exists() else os.devnull, "rb") as stdin:
            return subprocess.Popen(
                self.target.argv,
                env=self.env | variables,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=kept,
                start_new_session=True,
                preexec_fn=network.seccomp() if self.block_network else None,
            )

    def finish(self, process: Process, watch: Watch) -> Ran:
        """Wait for the job's process, and end whatever it has left running."""
        started = monotonic()
        try:
            with watch(process.pid):
                in_time = process.ends_within(self.timeout)
        finally:
            kill_tree(process.pid)
            exit_code = process.reap()
        output = "" if self.pass_through else _tail(self.job.folder / OUTPUT)
        return Ran(self.job.reports(), exit_code if in_time else None, output, monotonic() - started, process.forked)


class _Fresh:
    forked = False

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._process, self.pid = process, process.pid

    def ends_within(self, timeout: float | None) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self._process.returncode is not None

    def reap(self) -> int:
        return self._process.wait()


def why_silent(trace: Trace, ran: Ran) -> str:
    if not ran.all("attached"):
        return "the command never loaded the instrumentation: it must run a Python that has pramana-otel installed"
    if crashed := ran.all("crashed"):
        return f"the program raised {crashed[0]} before it called {trace.open.name}"
    if trace.open.kind != RunKind.SCRIPT and not (ran.exit_code or 0) < 0:
        return f"the program ended without a whole call of {trace.open.name}: --entry can call it directly"
    return f"the process died before the run's end, with exit code {ran.exit_code}"


def _tail(log: Path) -> str:
    with suppress(FileNotFoundError), log.open("rb") as file:
        file.seek(max(log.stat().st_size - _OUTPUT_KEPT, 0))
        return secrets.mask(file.read()).decode(errors="replace")  # it goes into reports
    return ""
