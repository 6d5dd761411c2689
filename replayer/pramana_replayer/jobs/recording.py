"""Runs a command with recording on, as `opentelemetry-instrument` does."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from pramana.startup import ANNOUNCE
from pramana_exporter.settings import Settings, check_folder, pin_hash_seed
from pramana_replayer.jobs.target import python_path

TO_THE_STORE = {"PRAMANA_ENDPOINT": "", "PRAMANA_RECORD": "1"}  # for a recording that is read back at once


@dataclass(frozen=True, slots=True)
class Recorded:
    exit_code: int
    trace_ids: list[str]  # in the order in which they opened


def record(command: Sequence[str]) -> Recorded:
    os.environ.pop("PRAMANA_RECORD", None)
    settings = Settings.from_environment()
    check_folder(settings.spool, "PRAMANA_STORE" if settings.spool_is_inside_store else "PRAMANA_SPOOL")
    pin_hash_seed()
    with announcing() as (variables, announced):
        process = subprocess.Popen(command, env=os.environ | variables)
        # Ctrl-C reaches the program by itself, and it is for the program to say what that does.
        interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        terminate = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            return Recorded(process.wait(), announced.read_text().split())
        finally:
            signal.signal(signal.SIGINT, interrupt)
            signal.signal(signal.SIGTERM, terminate)


@contextmanager
def announcing() -> Iterator[tuple[dict[str, str], Path]]:
    """The variables that make Python record, and the file to which it then adds the id of each trace."""
    package = find_spec("opentelemetry.instrumentation")
    assert package and package.submodule_search_locations
    start_up = [os.path.join(folder, "auto_instrumentation") for folder in package.submodule_search_locations]
    with TemporaryDirectory(prefix="pramana-") as folder:
        announced = Path(folder, "traces")
        announced.touch()
        yield {"PYTHONPATH": python_path(*filter(os.path.isdir, start_up)), ANNOUNCE: str(announced)}, announced
