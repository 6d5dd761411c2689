"""The PostgreSQL database, which several receivers can share. Its tables are in a schema named `pramana`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from pramana_exporter.store.database import SCHEMA, SCHEMA_VERSION, check_version, slots
from pramana_proto.errors import UnavailableError, UsageError

# A server that has gone silent is given up on, so that the spool or the Collector's queue can try again.
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000, "application_name": "pramana"}
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ"
# A writer that is frozen must not keep its rows from the other receivers for ever.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'"
_ROWS_AT_ONCE = 100
_CREATION_LOCK = int.from_bytes(b"pramana")


class Postgres:
    lock_rows = "FOR UPDATE"

    def __init__(self, url: str, *, create: bool) -> None:
        try:
            given: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:
            # The driver's message would quote the password.
            raise UsageError("PRAMANA_STORE is not a valid postgresql://USER:PASSWORD@HOST:PORT/DATABASE") from None
        if "@" in given.get("host", "")[1:] or not given.get("port", "0").replace(",", "").isdigit():
            raise UsageError("PRAMANA_STORE has a bad host or port: in a password, write @ as %40 and / as %2F")
        self._place = f"postgresql://{given.get('host', '')}:{given.get('port', 5432)}/{given.get('dbname', '')}"
        try:
            self._connection = psycopg.Connection.connect(autocommit=True, client_encoding="UTF8", **given)
        except psycopg.Error as error:
            raise self._unavailable(error) from error
        self._cursor = psycopg.RawCursor(self._connection)
        try:
            self.query("SET search_path = pramana")
            if not self._version():
                self._create(lasting=create)
            check_version(self._version(), self._place)
        except BaseException:
            self.close()
            raise

    def query(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            cursor = self._cursor.execute(_numbered(statement), parameters or None, binary=bool(parameters))
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []
        except psycopg.Error as error:
            raise self._unavailable(error) from error

    def insert(self, table: str, rows: Sequence[Sequence[Any]], on_conflict: str = "") -> None:
        self._insert(table, rows, on_conflict)

    def claim(self, table: str, blanks: Sequence[Sequence[Any]]) -> list[Any]:
        # Only a row that exists can be locked, and updating it is what locks it.
        return self._insert(table, blanks, "ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING *")

    def has_table(self, name: str) -> bool:
        return bool(self.query("SELECT to_regclass(?) IS NOT NULL", (name,))[0][0])

    def create(self, schema: str) -> None:
        self.query(schema.replace(" BLOB", " BYTEA").replace(" TEXT", ' TEXT COLLATE "C"'))

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        self.query(_BEGIN_WRITING if write else _BEGIN_READING)
        try:
            yield
            self.query("COMMIT")
        finally:
            if self._in_transaction:
                with suppress(psycopg.Error):
                    self._connection.rollback()

    def scrub(self) -> None:
        """Old row versions, the write-ahead log and backups are the server's: no client can overwrite them."""

    def close(self) -> None:
        self._connection.close()

    @property
    def _in_transaction(self) -> bool:
        return self._connection.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR)

    def _insert(self, table: str, rows: Sequence[Sequence[Any]], ending: str) -> list[Any]:
        """Many rows to a statement, since the driver spends longer on a statement than on ten rows."""
        returned = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            statement = f"INSERT INTO {table} VALUES {','.join([f'({slots(some[0])})'] * len(some))} {ending}"
            returned += self.query(statement, [value for row in some for value in row])
        return returned

    def _version(self) -> int:
        return int(self.query("SELECT version FROM schema_version")[0][0]) if self.has_table("schema_version") else 0

    def _create(self, *, lasting: bool) -> None:
        """A reader of a database that holds no store yet gets empty tables of its own."""
        if not lasting:
            self.query("SET search_path = pg_temp")
        self.query("SELECT pg_advisory_lock(?)", (_CREATION_LOCK,))
        with self.transaction():
            if lasting and not self.query("SELECT 1 FROM pg_namespace WHERE nspname = 'pramana'"):
                self.query("CREATE SCHEMA pramana")
            if not self._version():
                self.create(SCHEMA)
                self.query(f"CREATE TABLE schema_version AS SELECT {SCHEMA_VERSION} AS version")
        self.query("SELECT pg_advisory_unlock(?)", (_CREATION_LOCK,))

    def _unavailable(self, error: psycopg.Error) -> UnavailableError:
        cause = str(error).strip().partition("\n")[0]
        return UnavailableError(f"cannot use the store {self._place}: {cause}")


@lru_cache(maxsize=256)
def _numbered(statement: str) -> str:
    first, *rest = statement.split("?")
    return first + "".join([f"${number}{text}" for number, text in enumerate(rest, 1)])
