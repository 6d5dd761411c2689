"""Stored comparisons. To the store they are JSON documents: a heading, and a summary and detail for each trace."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

from pramana_exporter.store.traces import Store

_ROWS_AT_ONCE = 16


@dataclass(frozen=True, slots=True)
class StoredComparison:
    id: str
    time: int
    change_id: str
    summary: bytes  # what was asked; no recorded content


@dataclass(frozen=True, slots=True)
class Compared:
    place: int
    trace_id: str
    summary: bytes  # counts and outcomes; no recorded content
    detail: bytes | None  # everything; None once the trace has been erased or deleted


class Comparisons:
    def __init__(self, store: Store) -> None:
        self._database = store.database

    def add(self, comparison: StoredComparison) -> None:
        with self._database.transaction():
            self._database.insert("comparisons", [astuple(comparison)])

    def add_trace(self, comparison_id: str, row: Compared) -> None:
        """A trace that was erased while it was being compared does not come back as a detail."""
        with self._database.transaction():
            self._database.query(f"SELECT 1 FROM traces WHERE id = ? {self._database.lock_rows}", (row.trace_id,))
            gone = self._database.query("SELECT 1 FROM tombstones WHERE trace_id = ?", (row.trace_id,))
            values = comparison_id, row.place, row.trace_id, row.summary, None if gone else row.detail
            self._database.insert("compared", [values])

    def find(self, id_prefix: str = "", *, limit: int = 1 << 62, offset: int = 0) -> list[StoredComparison]:
        """Newest first. The prefix is lowercase hex."""
        rows = self._database.query(
            "SELECT id, time, change_id, summary FROM comparisons WHERE id >= ? AND id < ? "
            "ORDER BY time DESC, id LIMIT ? OFFSET ?",
            (id_prefix, id_prefix + "g", limit, offset),
        )
        return [StoredComparison(*row) for row in rows]

    def traces(self, comparison_id: str) -> Iterator[Compared]:
        """In the corpus's order, in constant memory."""
        query = (
            "SELECT place, trace_id, summary, detail FROM compared WHERE comparison_id = ? AND place > ? "
            "ORDER BY place LIMIT ?"
        )
        place = -1
        while rows := self._database.query(query, (comparison_id, place, _ROWS_AT_ONCE)):
            yield from (Compared(*row) for row in rows)
            place = rows[-1][0]
