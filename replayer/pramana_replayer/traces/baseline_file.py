"""A baseline as a file in the user's repository: whole traces in the bundle's container, unsigned."""

import os
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path

from pramana_exporter.evidence.output import Sort, new_file
from pramana_exporter.store import Store
from pramana_exporter.store.sqlite import SQLite
from pramana_proto.baseline import read_baseline, write_baseline
from pramana_proto.documents import field
from pramana_proto.errors import DamagedError, UsageError

SUFFIX = ".baseline"
SORT = Sort("baseline file", rb'\x89PRAMANA.*?"artifact":"baseline"')


def names_a_file(word: str) -> bool:
    return word.lower().endswith(SUFFIX) or "/" in word or os.sep in word


def read(path: Path) -> tuple[list[str], Store]:
    """The ids of the baseline's own traces, and a store in memory that has them and those that go with them."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder: name the baseline files in it, as in {path / ('*' + SUFFIX)}")
    if not path.is_file():
        raise UsageError(f"there is no baseline file {path}: make one with `pramana baseline set FILE REF`")
    head, traces = read_baseline(path)
    store = Store(SQLite(path, create=False))  # no store is there, so this one is in memory
    weakref.finalize(store, store.database.close)
    for entries in traces.values():
        store.add(entries())
    own = field(head, "own", list) if "own" in head else list(traces)
    if not own or not all(isinstance(trace_id, str) and store.summary(trace_id) for trace_id in own):
        raise DamagedError(f"{path}: the file lacks a trace that it names")
    return own, store


def write(path: Path, own: Sequence[str], traces: Iterable[tuple[str, Iterable[bytes]]]) -> None:
    """Whole or not at all."""
    with new_file(path, SORT) as file:
        write_baseline(file, traces, own=list(own))
