"""Verifies a bundle: the signature first, so that only what a trusted key signed is unpacked in full."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from pramana_proto import checkpoint, dsse
from pramana_proto.bundle import BLOCK_SIZE, BLOCKS, Artifact, BundleReader, Frame, Part, block_size, items, read_head
from pramana_proto.chain import ChainReader
from pramana_proto.checkpoint import Checkpoint, Leaf, Signed
from pramana_proto.documents import field, from_hex, load
from pramana_proto.errors import ChainError, DamagedError, FormatTooNewError
from pramana_proto.keys import UntrustedError
from pramana_proto.limits import MIB
from pramana_proto.verify.findings import GAPS_LISTED, Findings, Range, Ranges, Trust

_CHANGED = "the content is not what was signed"


def verify_bundle(file: IO[bytes], trust: Trust) -> Findings:
    statement = _signed_statement(file, trust)
    reader = BundleReader(file)
    frames = iter(reader)
    if (head := next(frames, None)) is None:
        raise DamagedError("the bundle is empty")
    artifact = field(read_head(head), "artifact", str)
    if not statement.is_about(artifact):
        raise DamagedError(f"the bundle calls itself a {artifact}, but was signed as {statement.predicate_type}")
    traces, comparison = Ranges(), None
    if artifact == Artifact.RUN:
        for found in _ranges(frames, trust):
            traces.append(found)
    elif artifact == Artifact.COMPARISON:
        comparison = _comparison(frames, trust)
    else:
        raise DamagedError(f"a {artifact} is not evidence that this release knows")
    if reader.digest != statement.digest:
        raise DamagedError("the file changed while it was being read")
    signed = (statement.key_id, statement.signed_at, statement.digest.hex())
    return Findings("bundle", artifact, "", *signed, traces=traces, comparison=comparison)


def _signed_statement(file: IO[bytes], trust: Trust) -> dsse.Statement:
    reader = BundleReader(file)
    for _ in reader:
        pass
    if reader.seal.part != Part.SIGNATURE:
        raise DamagedError("it is not signed: make evidence with `pramana export`")
    statement = dsse.open_envelope(reader.seal.body, trust.signers())
    if statement.digest != reader.digest:
        raise DamagedError(_first_fault(file))
    return statement


class _Spent(Exception):
    pass


class _Budget:
    """Bounds the work spent on bytes that nobody vouches for. A few deltas can stand for gigabytes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._left = 256 * MIB + 100 * file.seek(0, os.SEEK_END)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise _Spent

    def admit(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            with suppress(DamagedError):  # met again, with the record's number, when the block is read
                size = block_size(frame) if frame.part in BLOCKS else 0
                self.spend(size if size <= 4 * BLOCK_SIZE else self._left + 1)
            yield frame


def _first_fault(file: IO[bytes]) -> str:
    """The bundle has already failed. Look for the place, to name it."""
    budget = _Budget(file)
    frames, nobody = budget.admit(iter(BundleReader(file))), Trust({})
    try:
        head = next(frames, None)
        if head and read_head(head).get("artifact") == Artifact.COMPARISON:
            _comparison(frames, nobody)
        for _ in _ranges(frames, nobody, budget):
            pass
    except DamagedError as error:
        return f"{_CHANGED}: {error}"
    except (_Spent, FormatTooNewError):
        pass
    return _CHANGED


def _ranges(frames: Iterator[Frame], trust: Trust, budget: _Budget | None = None) -> Iterator[Range]:
    trace: _TraceCheck | None = None
    witness: Checkpoint | str | None = None
    for frame in frames:
        if frame.part == Part.ENTRIES and trace:
            trace.read(frame, budget)
            continue
        if trace:
            yield trace.finish(trust)
            trace = None
        if frame.part == Part.CHECKPOINT:
            witness = _witness(frame, trust)
        elif frame.part == Part.TRACE:
            trace = _TraceCheck(load(frame.body, "a trace's label"), witness)
        else:
            raise DamagedError(f"the frame at byte {frame.offset} has no place in the evidence of a run")
    if trace:
        yield trace.finish(trust)


def _witness(frame: Frame, trust: Trust) -> Checkpoint | str:
    """The checkpoint, or why it is not checked: another key may sign checkpoints, and the bundle stands without."""
    try:
        return checkpoint.check(Signed.of(load(frame.body, "the checkpoint")), trust.keys, trust.authorities)
    except UntrustedError as error:
        if trust.authorities:
            raise DamagedError(f"the checkpoint cannot be checked: {error}") from error
        return str(error)


class _TraceCheck:
    def __init__(self, label: dict[str, Any], witness: Checkpoint | str | None) -> None:
        self._label, self._witness, self._first = label, witness, field(label, "first", int)
        prev = from_hex(label.get("prev"), "the hash before a range")
        self._chain = ChainReader(field(label, "trace_id", str), self._first, prev)
        self._proof = label.get("proof")
        self._proved = 0 if self._proof is None else field(self._proof, "records", int)
        self._proved_head = b""
        self._name = ""
        self._steps = self._withheld = self._redacted = self._gaps = 0
        self._reasons: list[str] = []

    def read(self, frame: Frame, budget: _Budget | None) -> None:
        chain, proved = self._chain, self._proved
        try:
            for _, _, record, payload in chain.read(items(frame)):
                if payload is None:
                    self._withheld += bool(record.digest)
                elif budget:
                    budget.spend(len(payload))
                if record.redacted:
                    self._redacted += 1
                if chain.count == proved:
                    self._proved_head = chain.head
                event = record.event
                if event == "start":
                    self._steps += 1
                elif event == "open":
                    self._name = record.name
                elif event == "gap":
                    self._gaps += 1
                    if self._gaps <= GAPS_LISTED:
                        self._reasons.append(f"record {record.seq}: {record.detail[:200]}")
        except ChainError as error:
            raise DamagedError(f"in trace {chain.trace_id}, {error}") from error
        except DamagedError as error:
            raise DamagedError(f"in trace {chain.trace_id}, record {chain.count} cannot be read: {error}") from error

    def finish(self, trust: Trust) -> Range:
        chain, whole = self._chain, field(self._label, "whole", dict)
        if chain.count == self._first:
            raise DamagedError(f"in trace {chain.trace_id}, record {chain.count} is missing")
        if trust.authorities and self._proof is None:
            raise DamagedError(f"trace {chain.trace_id} is in no checkpoint, and --tsa-cert demands a timestamp")
        return Range(
            trace_id=chain.trace_id,
            name=self._name,
            first=self._first,
            last=chain.count - 1,
            head=chain.head.hex(),
            steps=self._steps,
            reaches_end=chain.closed,
            withheld=self._withheld,
            gaps=self._gaps,
            gap_reasons=self._reasons,
            redacted=self._redacted,
            erased=field(whole, "erased", bool),
            records_after=max(field(whole, "records", int) - chain.count, 0),
            gaps_outside=max(field(whole, "gaps", int) - self._gaps, 0),
            checkpoint=self._inclusion(),
        )

    def _inclusion(self) -> dict[str, Any] | None:
        if self._proof is None:
            return None
        if isinstance(self._witness, str):
            return {"unchecked": self._witness}
        leaf = Leaf(self._chain.trace_id, self._proved, self._proved_head)
        index, path = field(self._proof, "index", int), checkpoint.read_path(self._proof)
        if not (self._witness and leaf.head and self._witness.includes(leaf, index, path)):
            raise DamagedError(f"in trace {leaf.trace_id}, record {leaf.records - 1} is not the one in the checkpoint")
        return vars(self._witness) | {"records": leaf.records}


def _comparison(frames: Iterator[Frame], trust: Trust) -> dict[str, Any]:
    """The first document sums the comparison up, and each of the others is one compared trace."""
    if trust.authorities:
        raise DamagedError("a comparison is in no checkpoint, and --tsa-cert demands a timestamp")
    summary, traces, withheld = None, 0, 0
    for frame in frames:
        if frame.part != Part.DOCUMENTS:
            raise DamagedError(f"the frame at byte {frame.offset} has no place in the evidence of a comparison")
        for data in items(frame):
            document = load(data, "a part of the comparison")
            if summary is None:
                summary = document
            else:
                traces += 1
                withheld += document.get("detail") is None
    about = {name: field(summary, name, str) for name in ("id", "change_id")}
    totals = {name: field(summary, name, int) for name in ("findings", "uncompared")}
    return about | totals | {"counts": field(summary, "counts", dict), "traces": traces, "withheld": withheld}
