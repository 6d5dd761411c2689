"""Checks every trace of the store: its chain, its row, and the heads that checkpoints saw."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pramana_exporter.evidence.removals import WITHHELD, Removal, signed_removals
from pramana_exporter.evidence.witnessed import checked
from pramana_exporter.store import Filter, Store, Summary
from pramana_exporter.store.checkpoints import Log
from pramana_exporter.store.tombstones import Reason
from pramana_proto import checkpoint
from pramana_proto.checkpoint import Checkpoint, Leaf
from pramana_proto.errors import DamagedError
from pramana_proto.keys import KeySet, UntrustedError
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.verify import Trust
from pramana_proto.verify.files import read_document
from pramana_proto.words import Kind

IMPORTED_WITHHELD = ("import", WITHHELD)  # the label of a trace that came without some of its payloads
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
    removed: list[Tombstone] = field(default_factory=list)  # by `delete`, `prune` or `erase`
    imported_withheld: list[str] = field(default_factory=list)
    unsigned: list[Removal] = field(default_factory=list)  # of what a checkpoint saw, if keys were given

    @property
    def valid(self) -> bool:
        return not (self.faults or self.unsigned)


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
        log = _own_log(store, witnesses, keys or {}, found)
        known: dict[str, set[Leaf]] = defaultdict(set)
        for leaves in (log.leaves if log else (), *witnesses):
            for leaf in leaves:
                known[leaf.trace_id].add(leaf)
        rows = database.query(f"SELECT {', '.join(Tombstone._fields)} FROM tombstones ORDER BY time, trace_id")
        found.removed = [Tombstone(*row) for row in rows]
        labelled = database.query("SELECT trace_id FROM labels WHERE kind = ? AND value = ?", IMPORTED_WITHHELD)
        found.imported_withheld = sorted(row[0] for row in labelled)
        relied_on = _check_present(store, known, found) | _check_gone(store, known, found)
        if keys:
            signed = signed_removals(store, log, keys) if log else {}
            found.unsigned = sorted(one for one in relied_on if not (log and _is_signed(one, signed, log)))
    return found


def _check_present(store: Store, known: dict[str, set[Leaf]], found: Audit) -> set[Removal]:
    """Takes these traces out of `known`. Returns the removals by which those that it had lack payloads."""
    emptied = dict.fromkeys(found.imported_withheld, WITHHELD)
    emptied |= {stone.trace_id: stone.reason for stone in found.removed if stone.reason == Reason.ERASED}
    buried, relied_on = {stone.trace_id for stone in found.removed}, set()
    summaries = store.find(Filter())[::-1]
    found.traces = len(summaries)
    with store.reading([summary.id for summary in summaries]):
        for summary in summaries:
            leaves = known.pop(summary.id, ())
            try:
                excuses = _check(store, summary, leaves, emptied.get(summary.id), buried)
            except DamagedError as error:
                found.faults.append(f"trace {summary.id}: {error}")
            else:
                found.records += summary.records
                relied_on |= excuses if leaves else set()
    return relied_on


def _check_gone(store: Store, known: dict[str, set[Leaf]], found: Audit) -> set[Removal]:
    """Returns the removals by which the traces in `known` are gone."""
    deleted, relied_on = {stone.trace_id: stone for stone in found.removed if stone.reason != Reason.ERASED}, set()
    unlisted = "SELECT DISTINCT trace_id FROM segments WHERE trace_id NOT IN (SELECT id FROM traces)"
    for trace_id in sorted({*known, *(row[0] for row in store.database.query(unlisted))}):
        if not (stone := deleted.get(trace_id)):
            found.faults.append(f"trace {trace_id}: it is gone, and not through `delete` or `prune`")
        elif not all(leaf.records < stone.records or leaf.head == stone.head for leaf in known[trace_id]):
            found.faults.append(f"trace {trace_id}: what was {stone.reason} is not what a checkpoint saw")
        elif known[trace_id]:
            relied_on.add(Removal(trace_id, stone.reason))
    return relied_on


def _is_signed(removal: Removal, signed: dict[Removal, int], log: Log) -> bool:
    """A trace that has lost its payloads may still grow. One that is gone must have been signed for as it last was."""
    if removal not in signed:
        return False
    return removal.reason in (Reason.ERASED, WITHHELD) or max(log.of(removal.trace_id), default=-1) < signed[removal]


def _own_log(store: Store, witnesses: Sequence[Sequence[Leaf]], keys: KeySet, found: Audit) -> Log | None:
    try:
        log = Log(store.database)
    except DamagedError as error:
        found.faults.append(str(error))
        return None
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
    return log


def _check(
    store: Store, summary: Summary, known: Iterable[Leaf], emptied: str | None, buried: set[str]
) -> set[Removal]:
    """Returns the removals that account for the payloads that it lacks. `emptied` is the reason of its own."""
    recounted, records = Summary(summary.id), list[Record]()
    excuses: set[Removal] = set()
    lost: dict[int, int] = {}  # the first record without its payload, by step
    for item in checked(summary.id, store.entries(summary.id), known):
        record = item.record
        if item.withheld and emptied:
            excuses.add(Removal(summary.id, emptied))
        elif item.withheld:
            lost.setdefault(record.step, record.seq)
        if record.step and record.step in lost and record.kind == Kind.TOOL and record.link in buried:
            del lost[record.step]  # a nested run, erased along with its own trace
            excuses.add(Removal(record.link, Reason.ERASED))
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
    return excuses
