"""The trace store. Its logic is written once, over a small `Database` interface."""

from pathlib import Path

from pramana_exporter.settings import check_folder
from pramana_exporter.spool import LOCAL, backlog, catch_up
from pramana_exporter.store.sqlite import SQLite
from pramana_exporter.store.traces import Filter, Store, Summary
from pramana_proto.errors import UsageError

__all__ = ["Filter", "Store", "Summary", "open_store"]


def open_store(location: Path | str, *, create: bool = False, spool: Path | None = None, frugal: bool = False) -> Store:
    """Without `create`, a place that holds no store reads as an empty one.

    A folder's store first takes in what waits for it in `spool`. For a reader, that is by default the one inside it.
    One that is `frugal`, as in an agent's process, keeps a small cache.
    """
    if isinstance(location, Path):
        return _open_folder(location, create, spool or (None if create else location / "spool"), frugal)
    scheme, _, rest = location.partition("://")
    if scheme.lower().partition("+")[0] not in ("postgresql", "postgres"):  # SQLAlchemy's URLs add a +driver
        raise UsageError("PRAMANA_STORE must be a folder or a postgresql:// URL")
    try:
        from pramana_exporter.store.postgres import Postgres
    except ImportError as error:
        raise UsageError("a PostgreSQL store needs its driver: install pramana-otel's `postgres` extra") from error
    return Store(Postgres(f"postgresql://{rest}", create=create))


def _open_folder(folder: Path, create: bool, spool: Path | None, frugal: bool) -> Store:
    check_folder(folder, "PRAMANA_STORE")
    if spool is None or not backlog(spool, LOCAL):
        return Store(SQLite(folder, create=create, frugal=frugal))
    store = Store(SQLite(folder, create=True))
    try:
        catch_up(spool, store.add)
    except BaseException:
        store.close()
        raise
    return store
