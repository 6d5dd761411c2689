"""Names for sets of traces. Moving a name adds a version, so each keeps its history."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from time import time_ns

from pramana_exporter.store.traces import Store

# Traces that only go with the named ones have negative places. They are here so that pruning spares them.
_ROWS = "SELECT name, version, time, trace_id FROM baselines AS b WHERE place >= 0 AND {} ORDER BY name, version, place"
_LATEST = "version = (SELECT MAX(version) FROM baselines WHERE name = b.name)"


@dataclass(frozen=True, slots=True)
class Version:
    name: str
    version: int  # from 1
    time: int  # nanoseconds since the epoch
    traces: tuple[str, ...]


class Baselines:
    def __init__(self, store: Store) -> None:
        self._database = store.database

    def move(self, name: str, traces: Sequence[str], companions: Sequence[str] = ()) -> Version:
        """A name that has just these traces already stays at its version."""
        with self._database.transaction():
            before = self.current(name)
            if before and before.traces == tuple(traces):
                return before
            new = Version(name, before.version + 1 if before else 1, time_ns(), tuple(traces))
            places = enumerate([*companions, *traces], -len(companions))
            rows = [(name, new.version, new.time, place, trace_id) for place, trace_id in places]
            self._database.insert("baselines", rows)
        return new

    def current(self, name: str) -> Version | None:
        latest = "name = ? AND version = (SELECT MAX(version) FROM baselines WHERE name = ?)"
        return next(iter(self._versions(latest, name, name)), None)

    def history(self, name: str) -> list[Version]:
        """Oldest first."""
        return self._versions("name = ?", name)

    def all(self) -> list[Version]:
        """Each name as it is now."""
        return self._versions(_LATEST)

    def _versions(self, test: str, *parameters: str) -> list[Version]:
        rows = self._database.query(_ROWS.format(test), parameters)
        return [
            Version(name, version, time, tuple(row[3] for row in found))
            for (name, version, time), found in groupby(rows, lambda row: row[:3])
        ]
