"""What reaches a store: whole entries, parts of large ones, and word of spans that were altered on the way."""

from collections import defaultdict
from hashlib import sha256
from typing import NamedTuple

from pramana_exporter.store.database import KEEP_OLD, Database
from pramana_exporter.store.segments import Link
from pramana_proto.chain import entry_digest, parse_all, record_hash
from pramana_proto.errors import DamagedError

# What a span says (trace id, number, digest), the entry that it carries, and whether the rest of it is as it was sent.
Offer = tuple[str, int, str, bytes, bool]


class Part(NamedTuple):
    """A slice of an entry that is too large for one span. The first holds the record and none of the payload."""

    seq: int
    digest: str  # of the whole entry
    place: int
    parts: int
    data: bytes


class Arrived:
    """For one trace."""

    __slots__ = ("closing", "conflicts", "links", "parts")

    def __init__(self) -> None:
        self.links: list[Link] = []
        self.parts: list[Part] = []
        self.conflicts: list[tuple[int, bytes]] = []  # the record's number, and what came for it
        self.closing: tuple[int, int] | None = None  # the sender has sent all of this many records, by this time


class Arrivals(defaultdict[str, Arrived]):
    """By trace id."""

    def __init__(self) -> None:
        super().__init__(Arrived)

    def take(self, offers: list[Offer]) -> int:
        """Keep each entry as a link if it is the one that its span announced. Returns how many were conflicts."""
        parsed, conflicts = parse_all([offer[3] for offer in offers]), 0
        for trace_id, seq, digest, entry, intact in offers:
            arrived = self[trace_id]
            try:
                _, _, linked, record = next(parsed)
                announced = entry_digest(entry) == digest and record.seq == seq and record.trace_id == trace_id
            except DamagedError:
                announced = False
            if announced:
                arrived.links.append(Link(entry, record, seq, record_hash(linked)))
            if not (announced and intact):
                arrived.conflicts.append((seq, b"" if announced else entry))
                conflicts += 1
        return conflicts


def keep_part(database: Database, trace_id: str, part: Part) -> bytes | None:
    """Returns the whole entry once its last part is in. The caller has locked the trace's row."""
    where, key = "FROM parts WHERE trace_id = ? AND seq = ? AND digest = ?", (trace_id, part.seq, part.digest)
    database.insert("parts", [(*key, part.place, part.data)], KEEP_OLD)
    if database.query(f"SELECT COUNT(*) {where}", key)[0][0] < part.parts:
        return None
    entry = b"".join([data for (data,) in database.query(f"SELECT data {where} ORDER BY place", key)])
    database.query(f"DELETE {where}", key)
    return entry


def keep_conflicts(database: Database, trace_id: str, conflicts: list[tuple[int, bytes]], *, erased: bool) -> None:
    rows = [
        (trace_id, seq, b"" if erased else sha256(data).digest(), b"" if erased else data) for seq, data in conflicts
    ]
    database.insert("conflicts", rows, KEEP_OLD)
