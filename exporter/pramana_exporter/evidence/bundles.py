"""Exports signed bundles."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pramana_exporter.evidence.excerpt import Excerpt
from pramana_exporter.store.checkpoints import Log
from pramana_proto import dsse
from pramana_proto.bundle import Artifact, BundleWriter, Part
from pramana_proto.delta import DeltaWriter, line_of
from pramana_proto.documents import compact
from pramana_proto.v1.record_pb2 import Entry


def write_runs(file: IO[bytes], excerpts: Iterable[Excerpt], log: Log, key: Ed25519PrivateKey) -> None:
    writer, current = BundleWriter(file, Artifact.RUN), None
    for part in excerpts:
        about: dict[str, Any] = {"whole": {"records": part.records, "gaps": part.gaps, "erased": part.erased}}
        # A proof is of use only if the record that it is about is in the range.
        leaves = log.of(part.source.id)
        if places := [place for place, leaf in leaves.items() if part.first < leaf.records <= part.stop]:
            place, witness = places[-1], log.witness(places[-1])
            if witness != current:
                writer.label(Part.CHECKPOINT, witness.signed.document())
                current = witness
            path = [step.hex() for step in log.tree.inclusion(place, witness.size)]
            about["proof"] = {"records": leaves[place].records, "index": place, "path": path}
        as_stored = part.scope.whole and not part.scope.withhold
        entries = part.source.entries() if as_stored else _standalone(part)
        writer.trace(part.source.id, entries, part.first, part.prev, **about)
    writer.seal(partial(dsse.sign, key, Artifact.RUN))


def _standalone(part: Excerpt) -> Iterator[bytes]:
    """Deltas are made afresh, so that none needs a payload that the bundle leaves out."""
    deltas = DeltaWriter()
    for _, entry, record, payload, _ in part.read():
        if payload is None:
            yield Entry(record=entry.record).SerializeToString()
        else:
            yield deltas.entry(entry.record, entry.salt, payload, line_of(record))


def write_comparison(file: IO[bytes], documents: Iterable[dict[str, Any]], key: Ed25519PrivateKey) -> None:
    writer = BundleWriter(file, Artifact.COMPARISON)
    writer.blocks(Part.DOCUMENTS, map(compact, documents))
    writer.seal(partial(dsse.sign, key, Artifact.COMPARISON))
