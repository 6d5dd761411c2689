"""The run names, models and tools that a store holds, for search forms."""

from pramana_exporter.store.database import Database

# Hops along the index from one value to the next, where DISTINCT would read every row.
_DISTINCT = """
WITH RECURSIVE found (value) AS (
    SELECT MIN({column}) FROM {rows} {column} > ''
    UNION ALL SELECT (SELECT MIN({column}) FROM {rows} {column} > found.value) FROM found WHERE found.value IS NOT NULL
) SELECT value FROM found WHERE value IS NOT NULL LIMIT ?
"""
_SOURCES = {
    "name": {"column": "name", "rows": "traces WHERE"},
    "model": {"column": "labels.value", "rows": "labels WHERE kind = 'model' AND"},
    "tool": {"column": "labels.value", "rows": "labels WHERE kind = 'tool' AND"},
}


def known_names(database: Database, field: str, limit: int) -> list[str]:
    """The first values, in order, that a `Filter`'s name, model or tool can match."""
    return [value for (value,) in database.query(_DISTINCT.format(**_SOURCES[field]), (limit,))]
