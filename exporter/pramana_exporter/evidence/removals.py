"""Signed removals. Anyone who can write to the store can write a tombstone, so an audit believes only a key."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pramana_exporter.evidence.witnessed import checked
from pramana_exporter.store import Store
from pramana_exporter.store.checkpoints import Log
from pramana_exporter.store.tombstones import keep_signed, signed_lists
from pramana_proto import dsse
from pramana_proto.documents import compact, field, load
from pramana_proto.errors import DamagedError
from pramana_proto.keys import KeySet

ARTIFACT = "removals"
WITHHELD = "withheld"  # beside a tombstone's reasons: the trace was imported without some of its payloads


class Removal(NamedTuple):
    trace_id: str
    reason: str


class Signer:
    """Made before anything is removed. What it signs is about the log of checkpoints as it stood then."""

    def __init__(self, store: Store, key: Ed25519PrivateKey) -> None:
        self._store, self._key, self._log = store, key, Log(store.database)

    def misdated(self, ids: Sequence[str], before: int) -> list[str]:
        """The checkpointed ones whose records do not show that they are this old. A row's times are anyone's."""
        seen = [trace_id for trace_id in ids if self._log.of(trace_id)]
        with self._store.reading(seen):
            return [trace_id for trace_id in seen if not self._is_old(trace_id, before)]

    def sign(self, removals: Iterable[Removal]) -> None:
        if listed := list(removals):
            data, tree = compact({"removals": listed}), self._log.tree
            envelope = dsse.sign(self._key, ARTIFACT, sha256(data).digest(), size=tree.size, root=tree.root().hex())
            keep_signed(self._store.database, envelope, data)

    def _is_old(self, trace_id: str, before: int) -> bool:
        known, count = self._log.of(trace_id).values(), 0
        with suppress(DamagedError):  # past the checkpointed records, it may have a hole
            for item in checked(trace_id, self._store.entries(trace_id), known):
                if item.record.time_ns >= before:
                    return False
                count += 1
        return all(leaf.records <= count for leaf in known)


def signed_removals(store: Store, log: Log, keys: KeySet) -> dict[Removal, int]:
    """Those that one of the keys signed, each with how much of the log its signer saw."""
    found: dict[Removal, int] = {}
    for envelope, data in signed_lists(store.database):
        with suppress(DamagedError, TypeError):  # then what it lists is not signed, and the audit names that
            statement = dsse.open_envelope(envelope, keys)
            size = field(statement.predicate, "size", int)
            of_this_log = size <= log.tree.size and statement.predicate.get("root") == log.tree.root(size).hex()
            if of_this_log and statement.is_about(ARTIFACT) and statement.digest == sha256(data).digest():
                for removal in map(Removal._make, field(load(data, "a list of removals"), "removals", list)):
                    found[removal] = max(size, found.get(removal, 0))
    return found
