"""The store's checkpoints. Each row holds the leaves that it added to one log, which only ever grows."""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pramana_exporter.store.database import Database
from pramana_proto.checkpoint import Leaf, Signed
from pramana_proto.documents import compact, field, load
from pramana_proto.errors import DamagedError, UnavailableError
from pramana_proto.merkle import Tree


class Kept(NamedTuple):
    size: int  # of the log at that time
    signed: Signed


class Log:
    """Read whole. Its roots are checked; its signatures are for a holder of the public key to check."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.tree = Tree()
        self.leaves: list[Leaf] = []
        self.kept: list[Kept] = []
        self._places: dict[str, list[int]] = defaultdict(list)
        self._stamped: list[Kept] = []
        for name, envelope, leaves in database.query("SELECT id, envelope, leaves FROM checkpoints ORDER BY id"):
            try:
                document = load(envelope, "its row")
                self.extend(map(Leaf.parse, field(load(leaves, "its row"), "leaves", list)))
                if document.get("root") != self.tree.root().hex():
                    raise DamagedError("its leaves, or earlier ones, are not those that were signed")
                self._note(Signed.of(document))
            except (DamagedError, TypeError) as error:
                raise DamagedError(f"the store's checkpoint {name.lstrip('0')} has been altered: {error}") from error

    def of(self, trace_id: str) -> dict[int, Leaf]:
        """A trace's leaves by their place in the log, earliest first."""
        return {place: self.leaves[place] for place in self._places.get(trace_id, ())}

    def witness(self, place: int) -> Kept:
        """The best checkpoint for a leaf: the earliest with a timestamp, or else the earliest."""
        among = self._stamped if self._stamped and self._stamped[-1].size > place else self.kept
        return among[bisect_right(among, place, key=lambda kept: kept.size)]

    def extend(self, leaves: Iterable[Leaf]) -> None:
        for leaf in leaves:
            self._places[leaf.trace_id].append(len(self.leaves))
            self.leaves.append(leaf)
        self.tree.extend(map(Leaf.data, self.leaves[self.tree.size :]))

    @property
    def signed_size(self) -> int:
        return self.kept[-1].size if self.kept else 0

    def begins_with(self, leaves: Sequence[Leaf]) -> bool:
        return self.leaves[: len(leaves)] == list(leaves)

    def keep(self, signed: Signed) -> None:
        """Store a checkpoint of the log as it now stands."""
        envelope = compact(signed.document() | {"root": self.tree.root().hex()})
        leaves = compact({"leaves": [leaf.text() for leaf in self.leaves[self.signed_size :]]})
        row = (f"{len(self.kept) + 1:012}", time.time_ns(), envelope, leaves)
        with self._database.transaction():
            insert = "INSERT INTO checkpoints VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id"
            if not self._database.query(insert, row):
                raise UnavailableError("another checkpoint was made in the meantime: run the command again")
        self._note(signed)

    def _note(self, signed: Signed) -> None:
        self.kept.append(Kept(self.tree.size, signed))
        if signed.timestamp:
            self._stamped.append(self.kept[-1])
