"""What the caller trusts, and what a verification finds."""

import marshal
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from pramana_proto.checkpoint import Checkpoint
from pramana_proto.errors import UsageError
from pramana_proto.keys import KeySet
from pramana_proto.limits import MIB
from pramana_proto.timestamps import Authorities

GAPS_LISTED = 20  # for each trace; all are counted


@dataclass(frozen=True, slots=True)
class Trust:
    keys: KeySet
    authorities: Authorities = ()  # if there are any, all that is verified must have a timestamp from one

    def signers(self) -> KeySet:
        if not self.keys:
            raise UsageError("signed evidence needs --pubkey: get the key from its owner, never from the evidence")
        return self.keys


class Range(NamedTuple):
    """The records of one trace that the evidence holds."""

    trace_id: str
    name: str
    first: int
    last: int
    head: str  # the hash of the last record, which the run's own span also carries if it is the trace's last
    steps: int
    reaches_end: bool
    withheld: int  # payloads that are left out
    gaps: int
    gap_reasons: list[str]
    redacted: int = 0
    erased: bool = False  # the payloads were already gone at export
    records_after: int = 0  # by the signer's word, as is the next
    gaps_outside: int = 0
    # A `Checkpoint` and the `records` that it covers, or why it is `unchecked`.
    checkpoint: dict[str, Any] | None = None


class Ranges:
    """A list that moves to disk as it grows, since a bundle may hold any number of traces."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(MIB)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, found: Range) -> None:
        data = marshal.dumps(tuple(found))
        self._file.write(len(data).to_bytes(4) + data)

    def __iter__(self) -> Iterator[Range]:
        self._file.seek(0)
        while size := int.from_bytes(self._file.read(4)):
            yield Range(*marshal.loads(self._file.read(size)))


@dataclass(frozen=True, slots=True)
class Findings:
    format: str = ""  # bundle, pramana-json, checkpoint or vdr
    artifact: str = ""  # run, comparison, checkpoint or decision
    reason: str = ""  # why it is not valid
    key_id: str = ""  # empty if nothing is signed
    signed_at: str = ""
    digest: str = ""  # what the signature covers
    traces: Iterable[Range] = ()
    comparison: dict[str, Any] | None = None
    checkpoint: Checkpoint | None = None
    digests: dict[str, str] = field(default_factory=dict)  # of a decision record: ok, mismatch or absent
    uncovered: list[str] = field(default_factory=list)  # its fields that no digest covers

    @property
    def valid(self) -> bool:
        return not self.reason
