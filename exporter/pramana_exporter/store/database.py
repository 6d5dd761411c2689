"""What the store needs from a database, and its schema."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from pramana_proto.errors import FormatTooNewError

SCHEMA_VERSION = 1
KEEP_OLD = "ON CONFLICT DO NOTHING"
_IDS_AT_ONCE = 500
_LONGEST_NAME = 500
# Times are nanoseconds since the epoch.
SCHEMA = """
CREATE TABLE traces (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, started BIGINT NOT NULL, ended BIGINT NOT NULL, status TEXT NOT NULL,
    steps BIGINT NOT NULL, otel_trace_id TEXT NOT NULL, input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL,
    link TEXT NOT NULL, records BIGINT NOT NULL, top BIGINT NOT NULL, head BLOB NOT NULL, closed BIGINT NOT NULL,
    faults BIGINT NOT NULL, erased BIGINT NOT NULL
);
CREATE INDEX traces_by_time ON traces (started);
CREATE INDEX traces_by_name ON traces (name, started);
CREATE INDEX traces_by_otel_id ON traces (otel_trace_id);
CREATE INDEX traces_by_link ON traces (link) WHERE link <> '';
CREATE TABLE segments (
    trace_id TEXT NOT NULL, first BIGINT NOT NULL, last BIGINT NOT NULL, prev BLOB NOT NULL, head BLOB NOT NULL,
    size BIGINT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (trace_id, first)
);
CREATE TABLE labels (trace_id TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (trace_id, kind, value));
CREATE INDEX labels_by_value ON labels (kind, value, trace_id);
CREATE TABLE conflicts (trace_id TEXT NOT NULL, seq BIGINT NOT NULL, hash BLOB NOT NULL, entry BLOB NOT NULL,
    PRIMARY KEY (trace_id, seq, hash));
CREATE TABLE parts (trace_id TEXT NOT NULL, seq BIGINT NOT NULL, digest TEXT NOT NULL, place BIGINT NOT NULL,
    data BLOB NOT NULL, PRIMARY KEY (trace_id, seq, digest, place));
CREATE TABLE tombstones (trace_id TEXT PRIMARY KEY, reason TEXT NOT NULL, time BIGINT NOT NULL,
    records BIGINT NOT NULL, head BLOB NOT NULL);
CREATE TABLE baselines (name TEXT NOT NULL, version BIGINT NOT NULL, time BIGINT NOT NULL, place BIGINT NOT NULL,
    trace_id TEXT NOT NULL, PRIMARY KEY (name, version, place));
CREATE TABLE comparisons (id TEXT PRIMARY KEY, time BIGINT NOT NULL, change_id TEXT NOT NULL, summary BLOB NOT NULL);
CREATE TABLE compared (comparison_id TEXT NOT NULL, place BIGINT NOT NULL, trace_id TEXT NOT NULL,
    summary BLOB NOT NULL, detail BLOB, PRIMARY KEY (comparison_id, place));
CREATE INDEX compared_by_trace ON compared (trace_id);
CREATE TABLE checkpoints (id TEXT PRIMARY KEY, time BIGINT NOT NULL, envelope BLOB NOT NULL, leaves BLOB NOT NULL)
"""


class Database(Protocol):
    """Statements take `?` for parameters. A failure of the database itself is an `UnavailableError`."""

    lock_rows: str  # what to add to a SELECT so that other writers wait for its rows

    def query(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]: ...

    def insert(self, table: str, rows: Sequence[Sequence[Any]], on_conflict: str = "") -> None:
        """Each row has all of the table's columns, in the schema's order."""

    def claim(self, table: str, blanks: Sequence[Sequence[Any]]) -> list[Any]:
        """Lock the rows that have the `id` of these blank ones, whether or not they exist, and return them.

        One that did not exist is left out, or has been made from its blank.
        """

    def has_table(self, name: str) -> bool: ...

    def create(self, schema: str) -> None:
        """Run statements that are written as `SCHEMA` is."""

    def transaction(self, *, write: bool = True) -> AbstractContextManager[object]:
        """Commits at the end. Without `write`, it is one consistent view."""

    def scrub(self) -> None:
        """Overwrite what deleted rows left in the database's files. Not inside a transaction."""

    def close(self) -> None: ...


def check_version(version: int, place: object) -> None:
    if version > SCHEMA_VERSION:
        raise FormatTooNewError(
            f"the store at {place} has schema version {version}, and this release reads up to {SCHEMA_VERSION}: "
            "upgrade pramana-otel"
        )


def indexable(name: str) -> str:
    """A name as lists and filters know it: PostgreSQL takes no NUL, and no long text in an index."""
    return name[:_LONGEST_NAME].replace("\0", "\ufffd")


def chunks(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    """As many at a time as one statement takes, and as keep no other writer waiting for long."""
    return (ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE))


def slots(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
