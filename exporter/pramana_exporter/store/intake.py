"""Takes entries into the store: in any order, more than once, and from several writers."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, repeat
from operator import attrgetter

from pramana_exporter.store.arrivals import Arrivals, Arrived, keep_conflicts, keep_part
from pramana_exporter.store.database import KEEP_OLD, Database, chunks, indexable, slots
from pramana_exporter.store.segments import SEGMENT_SIZE, Link, Packer, Segment
from pramana_exporter.store.summary import COLUMNS, Summary
from pramana_proto.chain import entry_digest, without_payload
from pramana_proto.errors import DamagedError

_seq = attrgetter("seq")
_SAVE = f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{column} = excluded.{column}' for column in COLUMNS[1:])}"


class Intake:
    def __init__(self, database: Database, packer: Packer) -> None:
        self._database, self._packer = database, packer

    def add(self, arrivals: Arrivals) -> None:
        with self._database.transaction():
            for ids in chunks(sorted(arrivals)):  # writers lock rows in one order, so they cannot deadlock
                if ids := self._with_news(ids, arrivals):
                    self._add(ids, arrivals)

    def _with_news(self, ids: Sequence[str], arrivals: Arrivals) -> Sequence[str]:
        """A sender says twice that a trace has closed, and nearly always the store knows already."""
        if said := [key for key in ids if not ((one := arrivals[key]).links or one.parts or one.conflicts)]:
            known = set(self._database.query(f"SELECT id FROM traces WHERE closed > 0 AND id IN ({slots(said)})", said))
            return [trace_id for trace_id in ids if (trace_id,) not in known]
        return ids

    def _add(self, ids: Sequence[str], arrivals: Arrivals) -> None:
        database = self._database
        labels: list[tuple[str, str, str]] = []
        segments: list[Segment] = []
        summaries, to_seal = self._lock(ids), []
        for summary in summaries:
            arrived = arrivals[summary.id]
            if arrived.parts:
                self._join(summary, arrivals)
            had_records = summary.records > 0
            if arrived.links and (links := self._new(summary, arrived)):
                named = summary.count([link.record for link in links], links[-1].hash)
                labels += [(summary.id, indexable(kind), indexable(name)) for kind, name in named]
                added = list(self._packer.segments(links))
                segments += added
                if summary.has_all_records and (had_records or len(added) > 1):
                    to_seal.append(summary)
            if arrived.closing:
                summary.expect(*arrived.closing)
            if arrived.conflicts:
                summary.faults += len(arrived.conflicts)
                keep_conflicts(database, summary.id, arrived.conflicts, erased=bool(summary.erased))
        database.insert("segments", segments)
        database.insert("labels", labels, KEEP_OLD)
        for summary in to_seal:
            self._seal(summary)
        for summary in summaries:
            summary.judge()
        database.insert("traces", [summary.row() for summary in summaries], _SAVE)

    def _lock(self, ids: Sequence[str]) -> list[Summary]:
        """The rows of these traces, made if need be. A deleted trace stays deleted."""
        database, summaries = self._database, [Summary(trace_id) for trace_id in ids]
        found = {row[0]: row for row in database.claim("traces", [summary.row() for summary in summaries])}
        summaries = [Summary(*found[blank.id]) if blank.id in found else blank for blank in summaries]
        # Only now that the rows are locked: until then, another process could delete one.
        if empty := [summary.id for summary in summaries if not summary.records]:
            query = f"SELECT trace_id FROM tombstones WHERE reason <> 'erased' AND trace_id IN ({slots(empty)})"
            if gone := [trace_id for (trace_id,) in database.query(query, empty)]:
                database.query(f"DELETE FROM traces WHERE id IN ({slots(gone)})", gone)
                return [summary for summary in summaries if summary.id not in gone]
        return summaries

    def _join(self, summary: Summary, arrivals: Arrivals) -> None:
        """Keep parts until their entry is whole. They are in the database so that any receiver can finish it."""
        for part in arrivals[summary.id].parts:
            if summary.erased:
                if part.place == 0:
                    arrivals.take([(summary.id, part.seq, entry_digest(part.data), part.data, True)])
            elif (kept := self._kept(summary, part.seq, part.seq).get(part.seq)) and entry_digest(kept) == part.digest:
                continue
            elif entry := keep_part(self._database, summary.id, part):
                arrivals.take([(summary.id, part.seq, part.digest, entry, True)])

    def _kept(self, summary: Summary, first: int, last: int) -> dict[int, bytes]:
        """The stored entries in a range, and some around it."""
        kept: dict[int, bytes] = {}
        if first <= summary.top:
            query = "SELECT first, last, data FROM segments WHERE trace_id = ? AND first <= ? AND last >= ?"
            for start, end, data in self._database.query(query, (summary.id, last, first)):
                kept.update(zip(range(start, end + 1), self._unpacked(data), strict=False))
        return kept

    def _unpacked(self, data: bytes) -> Iterable[bytes]:
        """A row that has rotted contradicts whatever comes for it, and must not hold up the other traces."""
        try:
            return self._packer.unpack(data)
        except DamagedError:
            return repeat(b"")

    def _new(self, summary: Summary, arrived: Arrived) -> list[Link]:
        """The links that the store lacks, in order. One that contradicts a kept one is set aside and flagged."""
        links = sorted(arrived.links, key=_seq)
        if summary.erased:
            for link in links:
                link.entry = without_payload(link.entry)
        known = self._kept(summary, links[0].seq, links[-1].seq)
        new = {link.seq: link for link in reversed(links) if link.seq not in known}  # of duplicates, the first
        if len(new) < len(links):
            for link in links:
                entry, kept = link.entry, new[link.seq].entry if link.seq in new else known[link.seq]
                if kept != entry and kept != without_payload(entry) and entry != without_payload(kept):
                    arrived.conflicts.append((link.seq, entry))
        return [*reversed(new.values())]

    def _seal(self, summary: Summary) -> None:
        """With every record in, check the links between segments and merge the small ones, which compress badly."""
        query = "SELECT trace_id, first, last, prev, head, size FROM segments WHERE trace_id = ? ORDER BY first"
        parts = [Segment(*row) for row in self._database.query(query, (summary.id,))]
        if any(before.head != after.prev for before, after in pairwise(parts)):
            summary.faults += 1
            return
        group: list[Segment] = []
        size = 0
        try:
            for part in parts:
                if size + part.size > SEGMENT_SIZE // 2:
                    self._merge(group, size)
                    group, size = [], 0
                group.append(part)
                size += part.size
            self._merge(group, size)
        except DamagedError:
            summary.faults += 1

    def _merge(self, group: list[Segment], size: int) -> None:
        if len(group) > 1:
            first, last = group[0], group[-1]
            where, span = "FROM segments WHERE trace_id = ? AND first BETWEEN ? AND ?", (*first[:2], last.first)
            rows = self._database.query(f"SELECT data {where} ORDER BY first", span)
            data = self._packer.pack(entry for (data,) in rows for entry in self._packer.unpack(data))
            self._database.query(f"DELETE {where}", span)
            self._database.insert("segments", [first._replace(last=last.last, head=last.head, size=size, data=data)])
