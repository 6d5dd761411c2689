"""Deleting and pruning whole traces."""

import time
from collections.abc import Sequence
from pathlib import Path

from pramana_exporter.store.database import Database, chunks, slots
from pramana_exporter.store.summary import Summary
from pramana_exporter.store.tombstones import Reason, bury, lock, remove_copies
from pramana_exporter.store.traces import Store

_LONGEST_TURN = 1.0  # seconds
_IN_BASELINE = "id IN (SELECT trace_id FROM baselines)"


def delete(store: Store, ids: Sequence[str], spool: Path) -> None:
    for some in chunks(ids):
        with store.database.transaction():
            _delete(store.database, lock(store.database, some), Reason.DELETED)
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
                summaries = lock(database, pending.pop(), old, (before, before))
                _delete(database, summaries, Reason.PRUNED)
                count += len(summaries)
    remove_copies(store, spool)
    return count


def baselines_naming(store: Store, trace_id: str) -> list[str]:
    query = "SELECT DISTINCT name FROM baselines WHERE trace_id = ? ORDER BY name"
    return [name for (name,) in store.database.query(query, (trace_id,))]


def drop_rows(database: Database, ids: Sequence[str]) -> None:
    for table in ("segments", "labels", "conflicts", "parts"):
        database.query(f"DELETE FROM {table} WHERE trace_id IN ({slots(ids)})", ids)
    database.query(f"DELETE FROM traces WHERE id IN ({slots(ids)})", ids)


def _delete(database: Database, summaries: list[Summary], reason: Reason) -> None:
    if summaries:
        drop_rows(database, [summary.id for summary in summaries])
        bury(database, summaries, reason)
