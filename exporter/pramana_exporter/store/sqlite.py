"""The SQLite database: one file in the store's folder, safe with many writing processes."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pramana_exporter.settings import make_private
from pramana_exporter.store.database import SCHEMA, SCHEMA_VERSION, check_version, slots
from pramana_proto.errors import UnavailableError

FILE_NAME = "traces.db"
_BUSY_SECONDS = 10
_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)


class SQLite:
    lock_rows = ""  # a writing transaction has the whole file

    def __init__(self, folder: Path, *, create: bool, frugal: bool = False) -> None:
        self._path = folder / FILE_NAME
        try:
            if create and not self._path.exists():
                make_private(folder)
                with suppress(FileExistsError):
                    os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            target = self._path if create or self._path.exists() else ":memory:"
            # Not `sqlite3.connect`, which the application's instrumentation may have wrapped.
            self._connection = sqlite3.Connection(
                target, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        except _FAILURES as error:
            raise self._unavailable(error) from error
        try:
            self.query("PRAGMA secure_delete = ON")
            if not frugal:
                self.query("PRAGMA cache_size = -32768")  # KiB, as needed: ids are random, so a large job is all over
            self.query("PRAGMA wal_autocheckpoint = 16384")  # pages: each batch rewrites much of every index
            check_version(self._version() or self._create(), folder)
        except BaseException:
            self.close()
            raise

    def query(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._connection.execute(statement, parameters).fetchall()
        except _FAILURES as error:
            raise self._unavailable(error) from error

    def insert(self, table: str, rows: Sequence[Sequence[Any]], on_conflict: str = "") -> None:
        try:
            if rows:
                self._connection.executemany(f"INSERT INTO {table} VALUES ({slots(rows[0])}) {on_conflict}", rows)
        except _FAILURES as error:
            raise self._unavailable(error) from error

    def claim(self, table: str, blanks: Sequence[Sequence[Any]]) -> list[Any]:
        return self.query(f"SELECT * FROM {table} WHERE id IN ({slots(blanks)})", [blank[0] for blank in blanks])

    def has_table(self, name: str) -> bool:
        return bool(self.query("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def create(self, schema: str) -> None:
        for statement in schema.split(";"):
            self.query(statement)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        self.query("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.query("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._connection.rollback()

    def scrub(self) -> None:
        # `secure_delete` has zeroed the freed pages, but the write-ahead log still has their earlier versions.
        if self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise UnavailableError(
                f"the rows are removed, but another process is reading {self._path}, so their old bytes stay in its "
                "files until every process has closed it, or until the next erase, delete or prune"
            )

    def close(self) -> None:
        self._connection.close()

    def _version(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def _create(self) -> int:
        """Returns the version that the store then has."""
        # Switching to WAL does not honour the busy timeout, and other processes may be creating the store too.
        for _ in range(_BUSY_SECONDS * 50):
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    break
                time.sleep(0.02)
        with self.transaction():
            if not self._version():
                self.create(SCHEMA)
                self.query(f"PRAGMA user_version = {SCHEMA_VERSION}")
        return self._version()

    def _unavailable(self, error: Exception) -> UnavailableError:
        # SQLite's own message may quote damaged bytes, which then cannot be decoded.
        cause = "the file is damaged" if isinstance(error, UnicodeDecodeError) else error
        return UnavailableError(f"cannot use the store {self._path}: {cause}")
