"""What stays of a trace that was deleted, pruned or erased, so that a late duplicate cannot bring anything back."""

import time
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path

from pramana_exporter.spool import blank
from pramana_exporter.store.database import Database, chunks, slots
from pramana_exporter.store.summary import SELECT, Summary
from pramana_exporter.store.traces import Store
from pramana_proto.chain import parse_all

_REPLACE = """ON CONFLICT (trace_id) DO UPDATE
    SET reason = excluded.reason, time = excluded.time, records = excluded.records, head = excluded.head"""
# Made by its first use, so that earlier releases and readers without the right to write can still open the store.
_SIGNED = "CREATE TABLE IF NOT EXISTS removals (time BIGINT NOT NULL, envelope BLOB NOT NULL, listed BLOB NOT NULL)"


class Reason(StrEnum):
    ERASED = "erased"
    DELETED = "deleted"
    PRUNED = "pruned"


def lock(database: Database, ids: Sequence[str], test: str = "TRUE", values: Sequence[int] = ()) -> list[Summary]:
    query = f"{SELECT} WHERE id IN ({slots(ids)}) AND {test} ORDER BY id {database.lock_rows}"
    return [Summary(*row) for row in database.query(query, (*ids, *values))]


def bury(database: Database, summaries: list[Summary], reason: Reason) -> None:
    now, ids = time.time_ns(), [summary.id for summary in summaries]
    database.insert("tombstones", [(one.id, reason.value, now, one.top + 1, one.head) for one in summaries], _REPLACE)
    database.query(f"UPDATE compared SET detail = NULL WHERE trace_id IN ({slots(ids)})", ids)


def keep_signed(database: Database, envelope: bytes, listed: bytes) -> None:
    with database.transaction():
        if not database.has_table("removals"):
            database.create(_SIGNED)
        database.insert("removals", [(time.time_ns(), envelope, listed)])


def signed_lists(database: Database) -> list[tuple[bytes, bytes]]:
    """What `keep_signed` was given. Nothing in it has been checked."""
    return database.query("SELECT envelope, listed FROM removals") if database.has_table("removals") else []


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


def _buried(database: Database, ids: list[str]) -> Iterator[str]:
    for some in chunks(ids):
        yield from (
            row[0] for row in database.query(f"SELECT trace_id FROM tombstones WHERE trace_id IN ({slots(some)})", some)
        )
