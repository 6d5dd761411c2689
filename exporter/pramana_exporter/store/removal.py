"""Deleting, erasing and pruning. Each leaves a tombstone, so that a late duplicate cannot bring anything back."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from enum import StrEnum
from pathlib import Path

from pramana_exporter.spool import blank
from pramana_exporter.store.arrivals import Arrivals, Part, keep_conflicts
from pramana_exporter.store.database import Database, chunks, slots
from pramana_exporter.store.summary import SELECT, Summary
from pramana_exporter.store.traces import Filter, Store
from pramana_proto.chain import parse, parse_all, without_payload
from pramana_proto.errors import DamagedError
from pramana_proto.words import Event, RunKind

_REPLACE = """ON CONFLICT (trace_id) DO UPDATE
    SET reason = excluded.reason, time = excluded.time, records = excluded.records, head = excluded.head"""
_LONGEST_TURN = 1.0  # seconds
_IN_BASELINE = "id IN (SELECT trace_id FROM baselines)"


class Reason(StrEnum):
    ERASED = "erased"
    DELETED = "deleted"
    PRUNED = "pruned"


def delete(store: Store, ids: Sequence[str], spool: Path) -> None:
    for some in chunks(ids):
        with store.database.transaction():
            _delete(store.database, _lock(store.database, some), Reason.DELETED)
    remove_copies(store, spool)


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
            for summary in _lock(database, [trace_id]):
                _erase(store, summary.id)
                _erase_from_outer_runs(store, summary.id)
                _bury(database, _lock(database, [summary.id]), Reason.ERASED)
    remove_copies(store, spool)


def count_old(store: Store, before: int) -> tuple[int, int]:
    """How many traces `prune` would delete, and how many it would spare."""
    query = "SELECT COUNT(*) FROM traces WHERE started < ? AND ended < ? AND "
    old, spared = (
        store.database.query(query + test, (before, before)) for test in (f"NOT {_IN_BASELINE}", _IN_BASELINE)
    )
    return old[0][0], spared[0][0]


def prune(store: Store, before: int, spool: Path) -> int:
    """Delete the traces whose last record is older than `before`, except those of baselines. Returns how many."""
    database, count = store.database, 0
    old = f"started < ? AND ended < ? AND NOT {_IN_BASELINE}"
    ids = sorted(trace_id for (trace_id,) in database.query(f"SELECT id FROM traces WHERE {old}", (before, before)))
    pending = list(chunks(ids))[::-1]
    while pending:
        # Each commit rewrites pages from all over the indexes, so it takes as many as keep no writer waiting for long.
        with database.transaction():
            deadline = time.monotonic() + _LONGEST_TURN
            while pending and time.monotonic() < deadline:
                summaries = _lock(database, pending.pop(), old, (before, before))
                _delete(database, summaries, Reason.PRUNED)
                count += len(summaries)
    remove_copies(store, spool)
    return count


def remove_copies(store: Store, spool: Path) -> None:
    """Overwrite what the spool and the database's own files still hold of any trace that has a tombstone."""

    def take(entries: list[bytes]) -> list[bool]:
        owners = [record.trace_id for *_, record in parse_all(entries)]
        buried = set(_buried(store.database, list(set(owners))))
        # An erased trace gets the records that it lacks, without their payloads.
        store.add([entry for entry, owner in zip(entries, owners, strict=True) if owner in buried])
        return [owner in buried for owner in owners]

    blank(spool, take)
    store.database.scrub()


def baselines_naming(store: Store, trace_id: str) -> list[str]:
    query = "SELECT DISTINCT name FROM baselines WHERE trace_id = ? ORDER BY name"
    return [name for (name,) in store.database.query(query, (trace_id,))]


def _buried(database: Database, ids: list[str]) -> Iterator[str]:
    for some in chunks(ids):
        yield from (
            row[0] for row in database.query(f"SELECT trace_id FROM tombstones WHERE trace_id IN ({slots(some)})", some)
        )


def _lock(database: Database, ids: Sequence[str], test: str = "TRUE", values: Sequence[int] = ()) -> list[Summary]:
    query = f"{SELECT} WHERE id IN ({slots(ids)}) AND {test} ORDER BY id {database.lock_rows}"
    return [Summary(*row) for row in database.query(query, (*ids, *values))]


def drop_rows(database: Database, ids: Sequence[str]) -> None:
    for table in ("segments", "labels", "conflicts", "parts"):
        database.query(f"DELETE FROM {table} WHERE trace_id IN ({slots(ids)})", ids)
    database.query(f"DELETE FROM traces WHERE id IN ({slots(ids)})", ids)


def _delete(database: Database, summaries: list[Summary], reason: Reason) -> None:
    if summaries:
        drop_rows(database, [summary.id for summary in summaries])
        _bury(database, summaries, reason)


def _bury(database: Database, summaries: list[Summary], reason: Reason) -> None:
    now, ids = time.time_ns(), [summary.id for summary in summaries]
    database.insert("tombstones", [(one.id, reason.value, now, one.records, one.head) for one in summaries], _REPLACE)
    database.query(f"UPDATE compared SET detail = NULL WHERE trace_id IN ({slots(ids)})", ids)


def _erase_from_outer_runs(store: Store, inner: str) -> None:
    """To the run around it a run is a step, with the same arguments and result."""
    database = store.database
    outer_ids = [
        row[0] for row in database.query("SELECT trace_id FROM labels WHERE kind = 'nested' AND value = ?", (inner,))
    ]
    for outer in _lock(database, outer_ids) if outer_ids else ():
        steps, where = set(), "WHERE trace_id = ? AND first = ?"
        # Backwards, since it is the step's end that names the trace.
        for (first,) in database.query(
            "SELECT first FROM segments WHERE trace_id = ? ORDER BY first DESC", (outer.id,)
        ):
            [(data,)] = database.query(f"SELECT data FROM segments {where}", (outer.id, first))
            with suppress(DamagedError):
                entries = store.packer.unpack(data)
                records = [record for *_, record in parse_all(entries)]
                steps |= {record.step for record in records if record.event == Event.END and record.link == inner}
                kept = [without_payload(e) if r.step in steps else e for e, r in zip(entries, records, strict=True)]
                if kept != entries:
                    row = (store.packer.pack(kept), sum(map(len, kept)), outer.id, first)
                    database.query(f"UPDATE segments SET data = ?, size = ? {where}", row)
        database.query("UPDATE compared SET detail = NULL WHERE trace_id = ?", (outer.id,))


def _erase(store: Store, trace_id: str) -> None:
    database, key = store.database, (trace_id,)
    database.query("UPDATE traces SET erased = 1 WHERE id = ?", key)
    where = "WHERE trace_id = ? AND first = ?"
    for (first,) in database.query("SELECT first FROM segments WHERE trace_id = ?", key):
        [(data,)] = database.query(f"SELECT data FROM segments {where}", (trace_id, first))
        try:
            entries = [without_payload(entry) for entry in store.packer.unpack(data)]
            data = store.packer.pack(entries)
        except DamagedError:
            entries, data = [], b""  # still damaged, but with nothing left to read
        size = sum(map(len, entries))
        database.query(f"UPDATE segments SET data = ?, size = ? {where}", (data, size, trace_id, first))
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
