"""The SQLite database: one file in the store's folder, safe with many writing processes."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pramana_exporter.settings import make_private
from pramana_exporter.store.database import SCHEMA, SCHEMA_VERSION, check_version
from pramana_proto.errors import UnavailableError

FILE_NAME = "traces.db"
_BUSY_SECONDS = 10


class SQLite:
    lock_rows = ""  # a writing transaction has the whole file

    def __init__(self, folder: Path, *, create: bool) -> None:
        self._path = folder / FILE_NAME
        with self._reporting():
            if create and not self._path.exists():
                make_private(folder)
                with suppress(FileExistsError):
                    os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            target = self._path if self._path.exists() else ":memory:"
            # Not `sqlite3.connect`, which the application's instrumentation may have wrapped.
            self._connection = sqlite3.Connection(
                target, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self.query("PRAGMA secure_delete = ON")
            if not self._version():
                self._create()
            check_version(self._version(), folder)
        except BaseException:
            self.close()
            raise

    def query(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._reporting():
            return self._connection.execute(statement, parameters).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._reporting():
            self._connection.executemany(statement, rows)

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

    def _create(self) -> None:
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
                for statement in SCHEMA.split(";"):
                    self.query(statement)
                self.query(f"PRAGMA user_version = {SCHEMA_VERSION}")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise UnavailableError(f"cannot use the store {self._path}: {error}") from error
        except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged bytes
            raise UnavailableError(f"cannot use the store {self._path}: the file is damaged") from error
