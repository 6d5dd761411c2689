"""The store's traces: adding, finding and reading them."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from pramana_exporter.store.arrivals import Arrivals
from pramana_exporter.store.database import Database, indexable
from pramana_exporter.store.intake import Intake
from pramana_exporter.store.reading import Reader
from pramana_exporter.store.segments import Link, Packer
from pramana_exporter.store.summary import SELECT
from pramana_exporter.store.summary import Summary as Summary
from pramana_proto.chain import parse_all, record_hash
from pramana_proto.trace import Trace, read_trace

_IN_OTEL_TRACE = """id IN (
    WITH wanted (value) AS (SELECT CAST(? AS TEXT))
    SELECT id FROM traces WHERE otel_trace_id = (SELECT value FROM wanted)
    UNION SELECT trace_id FROM labels WHERE kind = 'otel' AND value = (SELECT value FROM wanted)
)"""


@dataclass(frozen=True, slots=True)
class Filter:
    since: int | None = None  # nanoseconds since the epoch
    until: int | None = None
    name: str | None = None
    model: str | None = None
    tool: str | None = None
    id_prefix: str | None = None  # lowercase hex
    otel_trace_id: str | None = None
    linked_from: str | None = None
    received_from: str | None = None  # got a message that this trace sent
    limit: int | None = None
    offset: int = 0


class Store:
    """Not for use by two threads at once."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.packer = Packer()
        self._intake, self._reader = Intake(database, self.packer), Reader(database, self.packer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def add(self, entries: Iterable[bytes]) -> None:
        """Commit serialised entries, of any traces and in any order."""
        arrivals = Arrivals()
        for entry, _, linked, record in parse_all(entries):
            arrivals[record.trace_id].links.append(Link(entry, record, record.seq, record_hash(linked)))
        self.receive(arrivals)

    def receive(self, arrivals: Arrivals) -> None:
        self._intake.add(arrivals)

    def summary(self, trace_id: str) -> Summary | None:
        rows = self.database.query(f"{SELECT} WHERE id = ?", (trace_id,))
        return Summary(*rows[0]) if rows else None

    def find(self, wanted: Filter) -> list[Summary]:
        """Newest first."""
        tests: dict[str, Any] = {
            "started >= ?": wanted.since,
            "started < ?": wanted.until,
            "name = ?": wanted.name,
            "id >= ?": wanted.id_prefix,
            "id < ?": wanted.id_prefix and wanted.id_prefix + "g",
            _IN_OTEL_TRACE: wanted.otel_trace_id,
            "link <> '' AND link = ?": wanted.linked_from,
        }
        given = {
            test: indexable(value) if isinstance(value, str) else value
            for test, value in tests.items()
            if value is not None
        }
        conditions, values = list(given), list(given.values())
        labels = {"model": wanted.model, "tool": wanted.tool, "sender": wanted.received_from}
        if named := {kind: indexable(value) for kind, value in labels.items() if value is not None}:
            # As one set: given two conditions, PostgreSQL tries both on every trace.
            sets = (f"SELECT trace_id FROM labels WHERE kind = '{kind}' AND value = ?" for kind in named)
            conditions.append(f"id IN ({' INTERSECT '.join(sets)})")
            values += named.values()
        where = f"WHERE {' AND '.join(conditions)}" if conditions else ""
        limit = (1 << 62) if wanted.limit is None else wanted.limit
        query = f"{SELECT} {where} ORDER BY started DESC, id LIMIT ? OFFSET ?"
        return [Summary(*row) for row in self.database.query(query, (*values, limit, wanted.offset))]

    def entries(self, trace_id: str) -> Generator[bytes, None, None]:
        """A trace's serialised entries in order, in constant memory. It is for the reader to check their chain.

        A fault that only the store can see, such as an altered row or a cut-off end, is raised as a `ChainError`.
        """
        return self._reader.entries(trace_id)

    @contextmanager
    def reading(self, ids: Sequence[str]) -> Iterator[None]:
        """One view of the store, in which the entries of these traces are quick to read in this order."""
        with self.database.transaction(write=False), self._reader.expecting(ids):
            yield

    def trace(self, trace_id: str) -> Trace:
        entries = self.entries(trace_id)
        try:
            return read_trace(trace_id, entries)
        finally:
            entries.close()
