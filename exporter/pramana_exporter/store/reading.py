"""Reads traces back, and holds their segments to their rows. Round trips are most of what a small trace costs."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pramana_exporter.store.database import Database, slots
from pramana_exporter.store.segments import Packer
from pramana_proto.chain import parse, record_hash
from pramana_proto.errors import ChainError, DamagedError

_TRACES_AT_ONCE = 200
_SEGMENTS_AT_ONCE = 8
# What each trace's row promises, where its last segment begins, and its first segment if that is small.
_OUTLINES = """SELECT id, top, closed, traces.head, (SELECT MIN(seq) FROM conflicts WHERE trace_id = traces.id),
    (SELECT MAX(first) FROM segments WHERE trace_id = traces.id), first, last, data
FROM traces LEFT JOIN segments ON trace_id = id AND first = 0 AND LENGTH(data) < 32768 WHERE id IN ({})"""
_NO_ROW = (None, -1, 0, None, None, (1 << 63) - 1, None, None, None)
_SEGMENTS = "SELECT first, last, data FROM segments WHERE trace_id = ? AND first > ? ORDER BY first LIMIT ?"


class Reader:
    def __init__(self, database: Database, packer: Packer) -> None:
        self._database, self._packer = database, packer
        self._expected: Sequence[str] = ()
        self._places: dict[str, int] = {}
        self._ahead: dict[str, Any] = {}

    @contextmanager
    def expecting(self, ids: Sequence[str]) -> Iterator[None]:
        """Asking for one of these also fetches those after it. Only inside one view of the database."""
        self._expected, self._places = ids, {trace_id: place for place, trace_id in enumerate(ids)}
        try:
            yield
        finally:
            self._expected, self._places, self._ahead = (), {}, {}

    def entries(self, trace_id: str) -> Generator[bytes, None, None]:
        with self._database.transaction(write=False):
            _, top, closed, head, conflict, final, *segment = self._outline(trace_id)
            last, entries = -1, []
            for first, last, data in self._segments(trace_id, segment, final):  # noqa: B007
                try:
                    entries = self._packer.unpack(data)
                except DamagedError as error:
                    raise ChainError(first, str(error)) from error
                yield from entries
            if last < top:
                raise ChainError(last + 1, "is missing from the store", missing=True)
            if last >= 0 and (not entries or record_hash(parse(entries[-1])[0].record) != head):
                raise ChainError(last, "is not the one that the store received")
            if conflict is not None:
                reason = "was altered on its way, or arrived twice with different contents"
                raise ChainError(conflict, reason, missing=True)
            if last + 1 < closed:
                raise ChainError(last + 1, "was sent, and has not arrived", missing=True)

    def _outline(self, trace_id: str) -> Any:
        if (place := self._places.get(trace_id)) is None:
            return self._outlines([trace_id]).get(trace_id, _NO_ROW)
        if trace_id not in self._ahead:
            self._ahead = self._outlines(self._expected[place : place + _TRACES_AT_ONCE])
        return self._ahead.get(trace_id, _NO_ROW)

    def _outlines(self, ids: Sequence[str]) -> dict[str, Any]:
        return {row[0]: row for row in self._database.query(_OUTLINES.format(slots(ids)), ids)}

    def _segments(self, trace_id: str, opening: list[Any], final: int | None) -> Iterator[Any]:
        after = -1
        if opening[0] is not None:
            yield opening
            after = 0
        while final is not None and after < final:
            if not (rows := self._database.query(_SEGMENTS, (trace_id, after, _SEGMENTS_AT_ONCE))):
                return
            yield from rows
            after = rows[-1][0]
