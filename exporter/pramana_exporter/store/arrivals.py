"""What reaches a store: whole entries, parts of large ones, and word of spans that were altered on the way."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from pramana_exporter.store.database import KEEP_OLD, Database
from pramana_exporter.store.segments import Link
from pramana_proto.chain import entry_digest, parse_all
from pramana_proto.errors import DamagedError


class Part(NamedTuple):
    """A slice of an entry that is too large for one span. The first holds the record and none of the payload."""

    seq: int
    digest: str  # of the whole entry
    place: int
    parts: int
    data: bytes


@dataclass(slots=True)
class Arrived:
    """For one trace."""

    links: list[Link] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    conflicts: list[tuple[int, bytes]] = field(default_factory=list)  # the record's number, and what came for it

    def take(self, trace_id: str, seq: int, digest: str, entry: bytes) -> bool:
        """Keep an entry as a link if it is the one that its span announced, and otherwise as a conflict."""
        with suppress(DamagedError):
            if entry_digest(entry) == digest:
                [(_, _, linked, record)] = parse_all([entry])
                link = Link(entry, linked, record)
                if link.seq == seq and link.record.trace_id == trace_id:
                    self.links.append(link)
                    return True
        self.conflicts.append((seq, entry))
        return False


class Arrivals(defaultdict[str, Arrived]):
    """By trace id."""

    def __init__(self) -> None:
        super().__init__(Arrived)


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
