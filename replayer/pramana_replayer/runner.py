"""Runs one job in a process tree of its own, and collects what that reports."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from pramana_exporter.store import Filter, Store
from pramana_proto.errors import DamagedError
from pramana_proto.trace import Trace, read_trace
from pramana_proto.words import RunKind
from pramana_replayer import network
from pramana_replayer.job import JOB, Job
from pramana_replayer.refs import Selected
from pramana_replayer.target import Target

_OUTPUT_KEPT = 4000
_PRELUDE_RECORDS = 2000


@dataclass(frozen=True, slots=True)
class Ran:
    reports: list[dict[str, Any]]
    exit_code: int | None  # None if it ran out of time
    output: str
    seconds: float

    def all(self, key: str) -> list[Any]:
        return [report[key] for report in self.reports if key in report]


def load(selected: Selected) -> tuple[Trace, list[bytes]]:
    """A trace with its chain checked, and its entries."""
    entries: list[bytes] = []

    def kept() -> Iterator[bytes]:
        for entry in selected.entries():
            entries.append(entry)
            yield entry

    return read_trace(selected.id, kept()), entries


@contextmanager
def prepared(driver: str, options: dict[str, Any], trace: Trace, entries: list[bytes], store: Store) -> Iterator[Job]:
    """A job for a trace, with the traces that go with it: its child processes', and its own process's start-up."""
    with TemporaryDirectory(prefix="pramana-") as folder:
        job = Job(Path(folder), driver, trace.id, options)
        job.add_trace(trace.id, entries)
        parents = [trace.id] if any(read.name == "child process" for read in trace.reads) else []
        while parents:
            for summary in store.find(Filter(linked_from=parents.pop())):
                child, child_entries = load(Selected(summary.id, lambda: store.entries(summary.id)))  # noqa: B023
                if ":child-" in child.open.link and child.open.link not in job.children:
                    job.children[child.open.link] = child.id
                    job.add_trace(child.id, child_entries)
                    parents.append(child.id)
        if trace.open.kind != RunKind.SCRIPT and store.summary(prelude := trace.open.link):
            with suppress(DamagedError):
                job.add_trace(prelude, list(islice(store.entries(prelude), _PRELUDE_RECORDS)))
                job = replace(job, prelude=prelude)
        job.save()
        yield job


def run(
    job: Job,
    target: Target,
    env: dict[str, str],
    *,
    timeout: float | None,
    pass_through: bool,
    block_network: bool = True,
) -> Ran:
    """Without `block_network`, it is for the job's driver to close the network."""
    started, log = monotonic(), job.folder / "output"
    with ExitStack() as stack:
        output = None if pass_through else stack.enter_context(log.open("wb"))
        process = subprocess.Popen(
            target.argv,
            env=env | {JOB: str(job.folder)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=network.seccomp() if block_network else None,
        )
        try:
            exit_code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            exit_code = None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
            process.wait()
    return Ran(job.reports(), exit_code, "" if pass_through else _tail(log), monotonic() - started)


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _OUTPUT_KEPT, 0))
        return file.read().decode(errors="replace")
