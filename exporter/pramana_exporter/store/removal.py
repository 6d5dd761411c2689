"""Deleting and pruning whole traces."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from pramana_exporter.store.database import Database, chunks, slots
from pramana_exporter.store.summary import Summary
from pramana_exporter.store.tombstones import Reason, bury, lock, remove_copies
from pramana_exporter.store.traces import Store

_LONGEST_TURN = 1.0  # seconds
_OLD = "started < ? AND ended < ?"
_IN_BASELINE = "id IN (SELECT trace_id FROM baselines)"


def delete(store: Store, ids: Sequence[str], spool: Path) -> None:
    for some in chunks(ids):
        with store.database.transaction():
            _delete(store.database, lock(store.database, some), Reason.DELETED)
    remove_copies(store, spool)


def old_traces(store: Store, before: int) -> tuple[list[str], int]:
    """The traces whose last record is older than `before`, except those of baselines; and how many those are."""
    old = store.database.query(f"SELECT id, {_IN_BASELINE} FROM traces WHERE {_OLD}", (before, before))
    ids = [trace_id for trace_id, spared in old if not spared]
    return ids, len(old) - len(ids)


def prune(store: Store, ids: Iterable[str], before: int, spool: Path) -> list[str]:
    """Delete those of `old_traces` that still are such, and return them."""
    database, pruned = store.database, []
    pending = list(chunks(sorted(ids)))[::-1]
    while pending:
        # Each commit rewrites pages from all over the indexes, so it takes as many as keep no writer waiting for long.
        with database.transaction():
            deadline = time.monotonic() + _LONGEST_TURN
            while pending and time.monotonic() < deadline:
                summaries = lock(database, pending.pop(), f"{_OLD} AND NOT {_IN_BASELINE}", (before, before))
                _delete(database, summaries, Reason.PRUNED)
                pruned += [summary.id for summary in summaries]
    remove_copies(store, spool)
    return pruned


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
