"""A checkpoint: the signed Merkle root of a log, in which a store notes each trace's head as it changes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pramana_proto import dsse, timestamps
from pramana_proto.documents import compact, field, from_base64, from_hex, to_base64
from pramana_proto.errors import DamagedError
from pramana_proto.keys import KeySet
from pramana_proto.merkle import Tree, is_consistent, is_included, leaf_hash

ARTIFACT = "checkpoint"


class Leaf(NamedTuple):
    """The trace had this many records, and `head` is the hash of the last."""

    trace_id: str
    records: int
    head: bytes

    def text(self) -> str:
        return f"{self.trace_id} {self.records} {self.head.hex()}"

    def data(self) -> bytes:
        return self.text().encode(errors="surrogatepass")

    @classmethod
    def parse(cls, text: Any) -> Self:
        try:
            trace_id, records, head = text.rsplit(" ", 2)
            leaf = cls(trace_id, int(records), bytes.fromhex(head))
            if leaf.records > 0 and leaf.text() == text:
                return leaf
        except (ValueError, AttributeError):
            pass
        raise DamagedError("a checkpoint's leaf is malformed")


@dataclass(frozen=True, slots=True)
class Signed:
    """A checkpoint as it travels. Nothing in it has been checked."""

    envelope: bytes
    timestamp: bytes = b""  # an RFC 3161 response for the envelope

    def document(self) -> dict[str, Any]:
        return {"envelope": json.loads(self.envelope), "timestamp": to_base64(self.timestamp)}

    @classmethod
    def of(cls, document: dict[str, Any]) -> Self:
        timestamp = from_base64(field(document, "timestamp", str), "the timestamp")
        return cls(compact(field(document, "envelope", dict)), timestamp)


@dataclass(frozen=True)
class Checkpoint:
    """What a checked checkpoint says."""

    root: str
    size: int
    extends: str  # the root of the checkpoint before, if there was one
    key_id: str
    signed_at: str
    has_timestamp: bool
    timestamp: str  # the authority's time, if it was checked

    def includes(self, leaf: Leaf, index: int, path: Sequence[bytes]) -> bool:
        return is_included(leaf_hash(leaf.data()), index, self.size, path, bytes.fromhex(self.root))


def sign(key: Ed25519PrivateKey, tree: Tree, earlier: int) -> Signed:
    """`earlier` is the size that the log had at the checkpoint before."""
    path = [step.hex() for step in tree.consistency(earlier, tree.size)]
    extends = {"size": earlier, "root": tree.root(earlier).hex(), "path": path} if earlier else None
    return Signed(dsse.sign(key, ARTIFACT, tree.root(), size=tree.size, extends=extends))


def check(signed: Signed, keys: KeySet, authorities: timestamps.Authorities = ()) -> Checkpoint:
    """With `authorities`, one of them must have timestamped it."""
    statement = dsse.open_envelope(signed.envelope, keys)
    if not statement.is_about(ARTIFACT):
        raise DamagedError("what is signed is not a checkpoint")
    size, earlier_root = field(statement.predicate, "size", int), b""
    if extends := statement.predicate.get("extends"):
        earlier_root = from_hex(field(extends, "root", str), "the earlier root")
        if not is_consistent(field(extends, "size", int), earlier_root, size, statement.digest, read_path(extends)):
            raise DamagedError("the checkpoint does not extend the one that it names")
    time = timestamps.check(signed.timestamp, signed.envelope, authorities) if authorities else ""
    root, stamped = statement.digest.hex(), bool(signed.timestamp)
    return Checkpoint(root, size, earlier_root.hex(), statement.key_id, statement.signed_at, stamped, time)


def read_path(proof: dict[str, Any]) -> list[bytes]:
    return [from_hex(step, "a hash in a proof") for step in field(proof, "path", list)]


def file_text(signed: Signed, leaves: Sequence[Leaf]) -> bytes:
    """The checkpoint with its whole log, so that an audit depends on nothing in the store."""
    return json.dumps(signed.document() | {"leaves": [leaf.text() for leaf in leaves]}, indent=1).encode() + b"\n"


def check_file(
    document: dict[str, Any], keys: KeySet, authorities: timestamps.Authorities = ()
) -> tuple[Checkpoint, list[Leaf]]:
    if document.keys() != {"envelope", "timestamp", "leaves"}:
        raise DamagedError("it is not a checkpoint, whose fields are exactly envelope, timestamp and leaves")
    checkpoint = check(Signed.of(document), keys, authorities)
    leaves = [Leaf.parse(text) for text in field(document, "leaves", list)]
    if len(leaves) != checkpoint.size or Tree(map(Leaf.data, leaves)).root().hex() != checkpoint.root:
        raise DamagedError("the checkpoint's leaves are not the ones that were signed")
    return checkpoint, leaves
