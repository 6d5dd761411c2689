"""Makes a checkpoint of the store."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pramana_exporter.evidence.output import Sort, check_replaceable, new_file
from pramana_exporter.evidence.witnessed import ContradictionError, checked
from pramana_exporter.store import Store
from pramana_exporter.store.checkpoints import Log
from pramana_proto import checkpoint, timestamps
from pramana_proto.checkpoint import Leaf
from pramana_proto.documents import MAX_DOCUMENT, field
from pramana_proto.errors import ChainError, DamagedError, UsageError
from pramana_proto.verify.files import read_document

_CHECKPOINT = Sort("checkpoint", rb'.*?"envelope"')


@dataclass(frozen=True, slots=True)
class Made:
    path: Path
    root: str
    size: int
    added: int
    waiting: list[str]  # traces with a record missing, which may still be on its way
    faults: list[str]


def make_checkpoint(
    store: Store,
    key: Ed25519PrivateKey,
    out: Path | None = None,
    tsa: str | None = None,
    authorities: timestamps.Authorities = (),
) -> Made:
    """A broken trace is signed as far as it holds, so that one fault does not leave all others without a witness."""
    waiting: list[str] = []
    faults: list[str] = []
    with store.database.transaction(write=False):
        log = Log(store.database)
        rows = store.database.query("SELECT id, top + 1, head FROM traces ORDER BY started, id")
        changed, leaves = [row[0] for row in rows if row not in log.of(row[0]).values()], []
        with store.reading(changed):
            for trace_id in changed:
                known = log.of(trace_id).values()
                leaf, fault = _head(store, trace_id, known)
                if leaf and all(leaf.records > earlier.records for earlier in known):
                    leaves.append(leaf)
                if fault:
                    missing = isinstance(fault, ChainError) and fault.missing
                    (waiting if missing else faults).append(f"trace {trace_id}: {fault}")
    log.extend(leaves)
    if not log.leaves:
        raise UsageError("the store has no trace to make a checkpoint of: see `pramana trace list`")

    out = out or Path(f"checkpoint-{len(log.kept) + 1:06}.json")
    _check_continues(out, log)
    signed, added = checkpoint.sign(key, log.tree, log.signed_size), log.tree.size - log.signed_size
    if tsa is not None:
        from pramana_exporter.evidence.authority import timestamp

        signed = replace(signed, timestamp=timestamp(tsa, signed.envelope))
        if authorities:
            timestamps.check(signed.timestamp, signed.envelope, authorities)
    if len(text := checkpoint.file_text(signed, log.leaves)) > MAX_DOCUMENT:
        raise UsageError(f"a log of {log.tree.size} trace heads is past the limit of a checkpoint: begin a new store")
    with new_file(out, _CHECKPOINT) as file:
        file.write(text)
        log.keep(signed)
    return Made(out, log.tree.root().hex(), log.tree.size, added, waiting, faults)


def _head(store: Store, trace_id: str, known: Iterable[Leaf]) -> tuple[Leaf | None, DamagedError | None]:
    last, fault = None, None
    try:
        for item in checked(trace_id, store.entries(trace_id), known):
            last = item
    except ContradictionError as error:
        return None, error
    except DamagedError as error:
        fault = error
    return last and Leaf(trace_id, last.record.seq + 1, last.hash), fault


def _check_continues(out: Path, log: Log) -> None:
    """A job that always writes to one place must not replace the very witness of a rewrite."""
    check_replaceable(out, _CHECKPOINT)
    if out.is_file() and out.stat().st_size:
        try:
            with out.open("rb") as file:
                earlier = [Leaf.parse(text) for text in field(read_document(file), "leaves", list)]
        except DamagedError:
            raise UsageError(f"{out} exists and is no checkpoint: give --out another name") from None
        if not log.begins_with(earlier):
            raise DamagedError(f"this store does not continue the checkpoint {out}, which is kept: run `pramana audit`")
