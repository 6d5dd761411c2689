"""Adds a verified bundle to a store: all of it, or nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import IO, NamedTuple

from pramana_exporter.evidence.audit import IMPORTED_WITHHELD
from pramana_exporter.evidence.comparisons import add_comparison
from pramana_exporter.evidence.witnessed import checked
from pramana_exporter.store import Store, Summary
from pramana_exporter.store.checkpoints import Log
from pramana_exporter.store.database import KEEP_OLD, chunks, slots
from pramana_exporter.store.removal import drop_rows
from pramana_exporter.store.segments import SEGMENT_SIZE
from pramana_exporter.store.tombstones import Reason
from pramana_proto.bundle import BundleReader, Frame, Part, items
from pramana_proto.checkpoint import Leaf
from pramana_proto.documents import load
from pramana_proto.errors import ChainError, DamagedError, UsageError
from pramana_proto.verify import Findings, Trust, verify
from pramana_proto.verify.findings import Range


class Imported(NamedTuple):
    id: str
    skipped: str = ""  # why the store was left as it is


def verified(file: IO[bytes], trust: Trust) -> Findings:
    found = verify(file, trust)
    if not found.valid:
        raise DamagedError(f"the bundle does not verify, so nothing was imported: {found.reason}")
    if found.format != "bundle":
        raise UsageError(f"only a bundle can be imported, and this is in the format {found.format}")
    for trace in found.traces:
        if trace.first:
            raise UsageError(f"the bundle lacks the start of trace {trace.trace_id}: export it without --from")
    return found


def import_bundle(store: Store, file: IO[bytes], found: Findings) -> list[Imported]:
    """`found` is what `verified` said of this file."""
    reader = BundleReader(file)
    frames = iter(reader)
    with store.database.transaction():
        if found.comparison:
            blocks = (frame for frame in frames if frame.part == Part.DOCUMENTS)
            added = add_comparison(store, (load(data, "a comparison") for block in blocks for data in items(block)))
            results = [Imported(found.comparison["id"], "" if added else "it is already in the store")]
        else:
            results = _add_traces(store, found.traces, _traces(frames))
        for _ in frames:
            pass
        if reader.digest.hex() != found.digest:
            raise DamagedError("the file changed while it was being read, so nothing was imported")
    return results


def _traces(frames: Iterator[Frame]) -> Iterator[Iterator[bytes]]:
    for part, run in groupby(frames, key=lambda frame: frame.part):
        if part == Part.ENTRIES:
            yield (entry for frame in run for entry in items(frame))


def _add_traces(store: Store, traces: Iterable[Range], entries: Iterator[Iterator[bytes]]) -> list[Imported]:
    log, batch, results = Log(store.database), _Batch(store), []
    familiar = _familiar(store, [trace.trace_id for trace in traces])
    for trace, own in zip(traces, entries, strict=False):
        if trace.trace_id in familiar or log.of(trace.trace_id):
            results.append(_reconcile(store, log, batch, trace, own))
        else:
            batch.add(trace, own)
            results.append(Imported(trace.trace_id))
    batch.flush()
    return results


def _familiar(store: Store, ids: list[str]) -> set[str]:
    """Those that the store has or had, and those that come twice."""
    found = {trace_id for trace_id, count in Counter(ids).items() if count > 1}
    for some in chunks(ids):
        for table, column in (("traces", "id"), ("segments", "trace_id"), ("tombstones", "trace_id")):
            rows = store.database.query(
                f"SELECT DISTINCT {column} FROM {table} WHERE {column} IN ({slots(some)})", some
            )
            found.update(trace_id for (trace_id,) in rows)
    return found


def _reconcile(store: Store, log: Log, batch: "_Batch", trace: Range, entries: Iterator[bytes]) -> Imported:
    """A trace that the store has, or had, is replaced only by one that is the same and has at least as much."""
    database, trace_id = store.database, trace.trace_id
    if trace_id in batch.waiting:
        batch.flush()
    known = list(log.of(trace_id).values())
    query = "SELECT reason, records, head FROM tombstones WHERE trace_id = ?"
    for reason, count, head in database.query(query, (trace_id,)):
        if reason == Reason.ERASED:
            return Imported(trace_id, "it was erased from this store, and stays erased")
        known += [Leaf(trace_id, count, head)] if count else []
    try:
        if summary := store.summary(trace_id):
            shared, fuller = _compared(store, summary, trace)
            if not fuller:
                for _ in checked(trace_id, entries, shared, "this store"):
                    pass
                return Imported(trace_id, "it is already in the store")
            known += shared
        batch.add(trace, (item.data for item in checked(trace_id, entries, known, "this store")), replacing=True)
    except DamagedError as error:
        raise DamagedError(f"trace {trace_id} does not fit this store, so nothing was imported: {error}") from error
    return Imported(trace_id)


def _compared(store: Store, summary: Summary, trace: Range) -> tuple[list[Leaf], bool]:
    """The last head that the store's copy and the bundle's must share, and whether the bundle's is the fuller."""
    records, count, withheld, shared = trace.last + 1, 0, 0, []
    try:
        for item in checked(summary.id, store.entries(summary.id)):
            count, withheld = count + 1, withheld + item.withheld
            if count <= records:
                shared = [Leaf(summary.id, count, item.hash)]
    except ChainError as error:
        if not (error.missing and summary.top < records and not trace.withheld):
            raise
        # The bundle makes good what was lost on the way to this store.
        return [Leaf(summary.id, summary.top + 1, summary.head)] if summary.records else [], True
    same = (count, withheld) == (records, trace.withheld)
    return shared, not count or (count <= records and trace.withheld <= withheld and not same)


class _Batch:
    """Changes the store a megabyte at a time, however many traces that is."""

    def __init__(self, store: Store) -> None:
        self.waiting: set[str] = set()  # traces that the store does not show as they will be
        self._replaced: list[str] = []
        self._withheld: list[tuple[str, str, str]] = []
        self._entries: list[bytes] = []
        self._store, self._size = store, 0

    def add(self, trace: Range, entries: Iterator[bytes], *, replacing: bool = False) -> None:
        if replacing:
            self._replaced.append(trace.trace_id)
        if trace.withheld:
            self._withheld.append((trace.trace_id, *IMPORTED_WITHHELD))
        for entry in entries:
            self._entries.append(entry)
            self._size += len(entry)
            if self._size >= SEGMENT_SIZE:
                self.flush()
        self.waiting.add(trace.trace_id)

    def flush(self) -> None:
        database = self._store.database
        for ids in chunks(self._replaced):
            drop_rows(database, ids)
            database.query(f"DELETE FROM tombstones WHERE trace_id IN ({slots(ids)})", ids)
        database.insert("labels", self._withheld, KEEP_OLD)
        self._store.add(self._entries)
        self.waiting, self._replaced, self._withheld, self._entries, self._size = set(), [], [], [], 0
