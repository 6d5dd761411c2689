"""Checks every trace of the store: its chain, its row, and the heads that checkpoints saw."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pramana_exporter.evidence.witnessed import checked
from pramana_exporter.store import Filter, Store, Summary
from pramana_exporter.store.checkpoints import Log
from pramana_proto import checkpoint
from pramana_proto.checkpoint import Checkpoint, Leaf
from pramana_proto.errors import DamagedError
from pramana_proto.keys import KeySet, UntrustedError
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.verify import Trust
from pramana_proto.verify.files import read_document
from pramana_proto.words import Kind

IMPORTED_WITHHELD = ("import", "withheld")  # the label of a trace that came without some of its payloads
_LISTED = ("name", "started", "ended", "status", "otel_trace_id", "link")
_COUNTED = ("steps", "input_tokens", "output_tokens", "records")
_AT_ONCE = 1000


class Tombstone(NamedTuple):
    trace_id: str
    reason: str
    time: int
    records: int
    head: bytes


@dataclass(slots=True)
class Audit:
    traces: int = 0
    records: int = 0
    witnessed: int = 0  # traces that the given checkpoints saw
    faults: list[str] = field(default_factory=list)
    removed: list[Tombstone] = field(default_factory=list)  # by `delete`, `prune` or `erase`, on the store's own word
    imported_withheld: list[str] = field(default_factory=list)  # as is this


def read_witness(path: Path, trust: Trust) -> tuple[Checkpoint, list[Leaf]]:
    """A checkpoint file, verified."""
    try:
        with path.open("rb") as file:
            return checkpoint.check_file(read_document(file), trust.signers(), trust.authorities)
    except DamagedError as error:
        raise DamagedError(f"the checkpoint {path} does not verify: {error}") from error


def audit(store: Store, witnesses: Sequence[Sequence[Leaf]] = (), keys: KeySet | None = None) -> Audit:
    """`witnesses` are the leaves of verified checkpoints. The store's own checkpoints are always consulted too."""
    found, database = Audit(), store.database
    found.witnessed = len({leaf.trace_id for leaves in witnesses for leaf in leaves})
    with database.transaction(write=False):
        known: dict[str, set[Leaf]] = defaultdict(set)
        for leaves in (_own_leaves(store, witnesses, keys or {}, found), *witnesses):
            for leaf in leaves:
                known[leaf.trace_id].add(leaf)
        rows = database.query(f"SELECT {', '.join(Tombstone._fields)} FROM tombstones ORDER BY time, trace_id")
        found.removed = [Tombstone(*row) for row in rows]
        labelled = database.query("SELECT trace_id FROM labels WHERE kind = ? AND value = ?", IMPORTED_WITHHELD)
        found.imported_withheld = sorted(row[0] for row in labelled)
        emptied = {*found.imported_withheld, *(stone.trace_id for stone in found.removed if stone.reason == "erased")}
        buried = {stone.trace_id for stone in found.removed}

        summaries = store.find(Filter())[::-1]
        found.traces = len(summaries)
        with store.reading([summary.id for summary in summaries]):
            for summary in summaries:
                try:
                    found.records += _check(store, summary, known.pop(summary.id, ()), emptied, buried)
                except DamagedError as error:
                    found.faults.append(f"trace {summary.id}: {error}")

        deleted = {stone.trace_id: stone for stone in found.removed if stone.reason != "erased"}
        unlisted = "SELECT DISTINCT trace_id FROM segments WHERE trace_id NOT IN (SELECT id FROM traces)"
        for trace_id in sorted({*known, *(row[0] for row in database.query(unlisted))}):
            if not (stone := deleted.get(trace_id)):
                found.faults.append(f"trace {trace_id}: it is gone, and not through `delete` or `prune`")
            elif not all(leaf.records < stone.records or leaf.head == stone.head for leaf in known[trace_id]):
                found.faults.append(f"trace {trace_id}: what was {stone.reason} is not what a checkpoint saw")
    return found


def _own_leaves(store: Store, witnesses: Sequence[Sequence[Leaf]], keys: KeySet, found: Audit) -> list[Leaf]:
    try:
        log = Log(store.database)
    except DamagedError as error:
        found.faults.append(str(error))
        return []
    if not all(map(log.begins_with, witnesses)):
        found.faults.append("the store's checkpoints do not continue the one that you gave")
    for number, kept in enumerate(log.kept, 1):
        try:
            if checkpoint.check(kept.signed, keys).root != log.tree.root(kept.size).hex():
                raise DamagedError("its leaves are not those that were signed")
        except UntrustedError:
            continue  # keys rotate; only a checkpoint that was given is relied on
        except DamagedError as error:
            found.faults.append(f"the store's checkpoint {number} has been altered: {error}")
    return log.leaves


def _check(store: Store, summary: Summary, known: Iterable[Leaf], emptied: set[str], buried: set[str]) -> int:
    recounted, records = Summary(summary.id), list[Record]()
    lost: dict[int, int] = {}  # the first record without its payload, by step
    for item in checked(summary.id, store.entries(summary.id), known):
        record = item.record
        if item.withheld and summary.id not in emptied:
            lost.setdefault(record.step, record.seq)
        if record.step and record.kind == Kind.TOOL and record.link in buried:
            lost.pop(record.step, None)  # a nested run, erased along with its own trace
        if len(records) == _AT_ONCE:
            recounted.count(records, b"")
            records.clear()
        records.append(record)
    if lost:
        raise DamagedError(f"record {min(lost.values())} has lost its payload, and not through `erase`")
    if records:
        recounted.count(records, b"")
    recounted.judge()
    for column in (*_LISTED, *_COUNTED):
        if getattr(summary, column) != getattr(recounted, column):
            raise DamagedError(f"its row in the list of traces has another {column!r} than its records")
    return recounted.records
