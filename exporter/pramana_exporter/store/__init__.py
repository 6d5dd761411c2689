"""The trace store. Its logic is written once, over a small `Database` interface."""

from pathlib import Path

from pramana_exporter.store.sqlite import SQLite
from pramana_exporter.store.traces import Filter, Store, Summary
from pramana_proto.errors import UsageError

__all__ = ["Filter", "Store", "Summary", "open_store"]


def open_store(location: Path | str, *, create: bool = False) -> Store:
    """Without `create`, a place that holds no store reads as an empty one, and nothing is written."""
    if isinstance(location, Path):
        return Store(SQLite(location, create=create))
    scheme, _, rest = location.partition("://")
    if scheme.lower().partition("+")[0] not in ("postgresql", "postgres"):  # SQLAlchemy's URLs add a +driver
        raise UsageError("PRAMANA_STORE must be a folder or a postgresql:// URL")
    try:
        from pramana_exporter.store.postgres import Postgres
    except ImportError as error:
        raise UsageError("a PostgreSQL store needs its driver: install pramana-otel's `postgres` extra") from error
    return Store(Postgres(f"postgresql://{rest}", create=create))
