"""Erasing: the payloads and salts of a trace go, from every place that holds them, and its chain stays."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from pramana_exporter.store.arrivals import Arrivals, Part, keep_conflicts
from pramana_exporter.store.tombstones import Reason, bury, lock, remove_copies
from pramana_exporter.store.traces import Filter, Store
from pramana_proto.chain import parse, parse_all, without_payload
from pramana_proto.errors import DamagedError
from pramana_proto.words import Event, RunKind

_ONE_SEGMENT = "WHERE trace_id = ? AND first = ?"


def with_descendants(store: Store, ids: Sequence[str]) -> list[str]:
    """These traces, and those of their nested runs, child processes and background work, which hold what they held."""
    found = dict.fromkeys(ids)
    pending = list(found)
    while pending:
        for linked in store.find(Filter(linked_from=pending.pop())):
            with suppress(DamagedError, StopIteration), closing(store.entries(linked.id)) as entries:
                opening = parse(next(entries))[1]
                # A run that is merely of the same process is none of these.
                if (":" in opening.link or opening.kind == RunKind.LINKED) and linked.id not in found:
                    found[linked.id] = None
                    pending.append(linked.id)
    return list(found)


def erase(store: Store, ids: Sequence[str], spool: Path) -> None:
    """Remove the payloads and salts of these traces, and keep their chains."""
    database = store.database
    for trace_id in ids:
        with database.transaction():
            for summary in lock(database, [trace_id]):
                _erase(store, summary.id)
                _erase_from_outer_runs(store, summary.id)
                bury(database, lock(database, [summary.id]), Reason.ERASED)
    remove_copies(store, spool)


def _erase_from_outer_runs(store: Store, inner: str) -> None:
    """To the run around it a run is a step, with the same arguments and result."""
    database = store.database
    outer_ids = [
        row[0] for row in database.query("SELECT trace_id FROM labels WHERE kind = 'nested' AND value = ?", (inner,))
    ]
    for outer in lock(database, outer_ids) if outer_ids else ():
        steps = set()
        for first, data in _segments_backwards(store, outer.id):  # it is the step's end that names the trace
            with suppress(DamagedError):
                entries = store.packer.unpack(data)
                records = [record for *_, record in parse_all(entries)]
                steps |= {record.step for record in records if record.event == Event.END and record.link == inner}
                kept = [without_payload(e) if r.step in steps else e for e, r in zip(entries, records, strict=True)]
                if kept != entries:
                    _rewrite(store, outer.id, first, kept)
        database.query("UPDATE compared SET detail = NULL WHERE trace_id = ?", (outer.id,))


def _erase(store: Store, trace_id: str) -> None:
    database, key = store.database, (trace_id,)
    database.query("UPDATE traces SET erased = 1 WHERE id = ?", key)
    for first, data in _segments_backwards(store, trace_id):
        try:
            entries = [without_payload(entry) for entry in store.packer.unpack(data)]
        except DamagedError:
            entries = []
        _rewrite(store, trace_id, first, entries)
    # A conflict stays flagged. Its hash goes too, as that is of an entry with its payload.
    flagged = database.query("SELECT DISTINCT seq FROM conflicts WHERE trace_id = ?", key)
    database.query("DELETE FROM conflicts WHERE trace_id = ?", key)
    keep_conflicts(database, trace_id, [(seq, b"") for (seq,) in flagged], erased=True)
    # The first part of a split entry is its record, which the chain needs.
    arrivals = Arrivals()
    for seq, digest, data in database.query(
        "SELECT seq, digest, data FROM parts WHERE trace_id = ? AND place = 0", key
    ):
        arrivals[trace_id].parts.append(Part(seq, digest, 0, 0, data))
    database.query("DELETE FROM parts WHERE trace_id = ?", key)
    store.receive(arrivals)


def _segments_backwards(store: Store, trace_id: str) -> Iterator[tuple[int, bytes]]:
    """The number of each one's first record, and its data. Only one is in memory at a time."""
    query = store.database.query
    for (first,) in query("SELECT first FROM segments WHERE trace_id = ? ORDER BY first DESC", (trace_id,)):
        yield first, query(f"SELECT data FROM segments {_ONE_SEGMENT}", (trace_id, first))[0][0]


def _rewrite(store: Store, trace_id: str, first: int, entries: list[bytes]) -> None:
    """With no entries it stays damaged, but has nothing left to read."""
    row = (store.packer.pack(entries) if entries else b"", sum(map(len, entries)), trace_id, first)
    store.database.query(f"UPDATE segments SET data = ?, size = ? {_ONE_SEGMENT}", row)
