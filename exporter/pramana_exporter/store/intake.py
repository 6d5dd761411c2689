"""Takes entries into the store: in any order, more than once, and from several writers."""

from collections.abc import Iterable
from itertools import pairwise

from pramana_exporter.store.database import Database, slots
from pramana_exporter.store.segments import SEGMENT_SIZE, Link, Packer, Segment
from pramana_exporter.store.summary import COLUMNS, SELECT, Summary
from pramana_proto.chain import without_payload

_TRACES_AT_ONCE = 500
_INSERT = f"INSERT INTO traces ({', '.join(COLUMNS)}) VALUES ({slots(COLUMNS)}) ON CONFLICT DO NOTHING"
_UPDATE = f"UPDATE traces SET {', '.join(f'{column} = ?' for column in COLUMNS[1:])} WHERE id = ?"
_INSERT_SEGMENT = f"INSERT INTO segments ({', '.join(Segment._fields)}) VALUES ({slots(Segment._fields)})"


class Intake:
    def __init__(self, database: Database, packer: Packer) -> None:
        self._database, self._packer = database, packer

    def add(self, entries: Iterable[bytes]) -> None:
        by_trace: dict[str, list[Link]] = {}
        for entry in entries:
            link = Link.of(entry)
            by_trace.setdefault(link.record.trace_id, []).append(link)
        ids = sorted(by_trace)  # writers lock rows in one order, so they cannot deadlock
        with self._database.transaction():
            for start in range(0, len(ids), _TRACES_AT_ONCE):
                self._add({trace_id: by_trace[trace_id] for trace_id in ids[start : start + _TRACES_AT_ONCE]})

    def _add(self, by_trace: dict[str, list[Link]]) -> None:
        database = self._database
        labels: set[tuple[str, str, str]] = set()
        segments: list[Segment] = []
        summaries, to_seal = self._lock(list(by_trace)), []
        for summary in summaries:
            links = by_trace[summary.id]
            if summary.erased:
                links = [link._replace(entry=without_payload(link.entry)) for link in links]
            had_records = summary.records > 0
            if links := self._new(summary, links):
                summary.count(links, labels)
                added = list(self._packer.segments(links))
                segments += added
                if summary.has_all_records and (had_records or len(added) > 1):
                    to_seal.append(summary)
        database.execute_many(_INSERT_SEGMENT, segments)
        database.execute_many("INSERT INTO labels VALUES (?, ?, ?) ON CONFLICT DO NOTHING", sorted(labels))
        for summary in to_seal:
            self._seal(summary)
        for summary in summaries:
            summary.judge()
        database.execute_many(_UPDATE, [(*summary.row()[1:], summary.id) for summary in summaries])

    def _lock(self, ids: list[str]) -> list[Summary]:
        """The rows of these traces, made if need be. A deleted trace stays deleted."""
        database = self._database
        query = f"SELECT trace_id FROM tombstones WHERE reason <> 'erased' AND trace_id IN ({slots(ids)})"
        deleted = {row[0] for row in database.query(query, ids)}
        if not (ids := [trace_id for trace_id in ids if trace_id not in deleted]):
            return []
        database.execute_many(_INSERT, [Summary(trace_id).row() for trace_id in ids])
        rows = database.query(f"{SELECT} WHERE id IN ({slots(ids)}) ORDER BY id {database.lock_rows}", ids)
        return [Summary(*row) for row in rows]

    def _new(self, summary: Summary, links: list[Link]) -> list[Link]:
        """The links that the store lacks, in order. One that contradicts a kept one is set aside and flagged."""
        links.sort(key=lambda link: link.record.seq)
        known: dict[int, bytes] = {}
        if (first := links[0].record.seq) <= summary.top:
            rows = self._database.query(
                "SELECT first, data FROM segments WHERE trace_id = ? AND first <= ? AND last >= ?",
                (summary.id, links[-1].record.seq, first),
            )
            for start, data in rows:
                known.update(enumerate(self._packer.unpack(data), start))
        new = []
        for link in links:
            seq = link.record.seq
            if seq not in known:
                known[seq] = link.entry
                new.append(link)
            elif known[seq] != link.entry:
                summary.faults += 1
                self._database.query(
                    "INSERT INTO conflicts VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                    (summary.id, seq, link.hash, link.entry),
                )
        return new

    def _seal(self, summary: Summary) -> None:
        """With every record in, check the links between segments and merge the small ones, which compress badly."""
        query = "SELECT trace_id, first, last, prev, head, size FROM segments WHERE trace_id = ? ORDER BY first"
        parts = [Segment(*row) for row in self._database.query(query, (summary.id,))]
        if any(before.head != after.prev for before, after in pairwise(parts)):
            summary.faults += 1
            return
        group: list[Segment] = []
        size = 0
        for part in parts:
            if size + part.size > SEGMENT_SIZE // 2:
                self._merge(group, size)
                group, size = [], 0
            group.append(part)
            size += part.size
        self._merge(group, size)

    def _merge(self, group: list[Segment], size: int) -> None:
        if len(group) > 1:
            first, last = group[0], group[-1]
            where, span = "FROM segments WHERE trace_id = ? AND first BETWEEN ? AND ?", (*first[:2], last.first)
            rows = self._database.query(f"SELECT data {where} ORDER BY first", span)
            data = self._packer.pack(entry for (data,) in rows for entry in self._packer.unpack(data))
            self._database.query(f"DELETE {where}", span)
            self._database.query(_INSERT_SEGMENT, first._replace(last=last.last, head=last.head, size=size, data=data))
