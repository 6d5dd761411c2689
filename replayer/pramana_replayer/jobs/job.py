"""What the runner gives the agent's process, and how that reports back: through files in a private folder."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import orjson

from pramana_proto.trace import Trace, read_trace
from pramana_proto.v1.record_pb2 import Entries

JOB = "PRAMANA_JOB"  # the folder
SERVE = "PRAMANA_FORK_SERVER"  # in place of a job: the descriptors of a fork server's requests and answers
LEARN = "PRAMANA_LEARN"  # the file in which a fresh process is to tell its libraries
OUTPUT = "output"  # the file in the folder for what the process writes
STDIN = "stdin"  # the one that it reads, if there is one
DATABASE = "database-"  # how the names of its copies of databases begin


@dataclass(frozen=True)
class Job:
    folder: Path
    driver: str  # `module:function` of ours, which takes the job and gives the process its driver
    trace_id: str
    options: dict[str, Any] = field(default_factory=dict)
    children: dict[str, str] = field(default_factory=dict)  # the traces of child processes, by their links
    prelude: str = ""  # the trace with the steps that the process took at start-up
    named: str = ""  # the tools and runs that the recording had by name

    def save(self) -> None:
        (self.folder / "job").write_bytes(orjson.dumps(vars(self) | {"folder": None}))

    @classmethod
    def load(cls) -> Self:
        folder = job_folder()
        return cls(**orjson.loads((folder / "job").read_bytes()) | {"folder": folder})

    def add_trace(self, trace_id: str, entries: Iterable[bytes]) -> None:
        (self.folder / f"trace-{trace_id}").write_bytes(Entries(entries=entries).SerializeToString())

    def trace(self, trace_id: str = "") -> Trace:
        trace_id = trace_id or self.trace_id
        return read_trace(trace_id, Entries.FromString((self.folder / f"trace-{trace_id}").read_bytes()).entries)

    def report(self, data: dict[str, Any]) -> None:
        """Any process of the tree may report, more than once."""
        with open(self.folder / "reports", "ab", buffering=0) as file:
            file.write(orjson.dumps(data, option=orjson.OPT_APPEND_NEWLINE))

    def start_over(self) -> None:
        """Forget what a process has done."""
        for file in [self.folder / "reports", self.folder / OUTPUT, *self.folder.glob(f"{DATABASE}*")]:
            file.unlink(missing_ok=True)

    def reports(self) -> list[dict[str, Any]]:
        file = self.folder / "reports"
        return [orjson.loads(line) for line in file.read_bytes().split(b"\n")[:-1]] if file.exists() else []


@cache
def job_folder() -> Path:
    """Of this process, even if the agent clears its environment. A fork server has none, and raises."""
    return Path(os.environ[JOB])


def kill_tree(pid: int) -> None:
    """The process itself too, in case it has yet to make its group."""
    for kill in (os.kill, getattr(os, "killpg", os.kill)):
        with suppress(OSError):
            kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
