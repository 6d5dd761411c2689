"""The hash chain: each record holds its number, the hash of the one before, and a salted digest of its payload."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import chain

from google.protobuf.message import DecodeError

from pramana_proto.delta import DeltaReader
from pramana_proto.errors import ChainError, DamagedError, FormatTooNewError
from pramana_proto.framing import Prefixes, batches
from pramana_proto.v1.record_pb2 import Batch, Entry, Record
from pramana_proto.words import FORMAT_VERSION

SALT_SIZE = 16
_BATCH_SIZE = 1 << 16
_ENTRIES, _RECORDS = Prefixes(Batch.ENTRIES_FIELD_NUMBER), Prefixes(Batch.RECORDS_FIELD_NUMBER)

Parsed = tuple[bytes, Entry, bytes, Record]  # an entry and its record, each serialised and then parsed


class UnparsedError(DamagedError):
    pass


def record_hash(record: bytes) -> bytes:
    return sha256(record).digest()


def payload_digest(salt: bytes, payload: bytes) -> bytes:
    digest = sha256(salt)
    digest.update(payload)
    return digest.digest()


def entry_digest(entry: bytes) -> str:
    """What a span says of the entry that it carries, so that a receiver finds a change without rebuilding deltas."""
    return sha256(entry).hexdigest()[:32]


def parse_all(entries: Iterable[bytes]) -> Iterator[Parsed]:
    """Three times as quick as one by one. Asking for a damaged one raises, and the others are still given."""
    # Parsing copies them twice, so a few at a time: fresh memory costs more than the copying.
    return chain.from_iterable(map(_parse_some, batches(entries, _BATCH_SIZE)))


def _parse_some(entries: list[bytes]) -> Iterator[Parsed]:
    try:
        return _parse_together(entries)
    except UnparsedError:
        return map(lambda entry: next(_parse_together([entry])), entries)  # noqa: C417


def parse(entry: bytes) -> tuple[Entry, Record]:
    [(_, parsed, _, record)] = _parse_together([entry])
    return parsed, record


def _parse_together(entries: list[bytes]) -> Iterator[Parsed]:
    try:
        parsed = Batch.FromString(_ENTRIES.join(entries)).entries[:]
        linked = [entry.record for entry in parsed]
        return zip(entries, parsed, linked, Batch.FromString(_RECORDS.join(linked)).records[:], strict=True)
    except DecodeError as error:
        raise UnparsedError("cannot be parsed") from error


def without_payload(entry: bytes) -> bytes:
    """The same link of the chain, withheld or erased."""
    return Entry(record=Entry.FromString(entry).record).SerializeToString()


class ChainReader:
    """Checks the entries of one trace in order, in constant memory.

    A range that does not begin the trace starts from its first number and the hash before it.
    """

    def __init__(self, trace_id: str, first: int = 0, prev: bytes = b"") -> None:
        self.trace_id = trace_id
        self.count = first  # the number of the next record
        self.head = prev
        self.closed = False
        self._deltas = DeltaReader()

    def read(self, entries: Iterable[bytes]) -> Iterator[tuple[bytes, Entry, Record, bytes | None]]:
        """Each serialised entry, parsed, with its whole payload: None if it has none, or it was withheld or erased."""
        rebuild = self._deltas.payload
        try:
            for data, entry, linked, record in parse_all(entries):
                self._check_link(record)
                payload = None
                if salt := entry.salt:
                    try:
                        payload = rebuild(entry)
                    except DamagedError as error:
                        raise ChainError(self.count, str(error)) from error
                    # The salt's length is fixed, or bytes could move between it and the payload.
                    sized = len(salt) == SALT_SIZE and len(payload) == record.size
                    if not sized or payload_digest(salt, payload) != record.digest:
                        raise ChainError(self.count, "has a payload that does not match its digest")
                elif entry.data:
                    raise ChainError(self.count, "has a payload without a salt")
                self.count += 1
                self.head = record_hash(linked)
                yield data, entry, record, payload
        except UnparsedError as error:
            raise ChainError(self.count, str(error)) from error

    def _check_link(self, record: Record) -> None:
        seq, event = self.count, record.event
        if seq == 0 and record.version > FORMAT_VERSION:
            raise FormatTooNewError(
                f"trace {self.trace_id} has format version {record.version}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade pramana-otel"
            )
        if self.closed:
            raise ChainError(seq, "comes after the closing record")
        if record.trace_id != self.trace_id:
            raise ChainError(seq, "belongs to another trace")
        if record.seq != seq:
            raise ChainError(seq, f"is missing: record {record.seq} is in its place", missing=record.seq > seq)
        if record.prev != self.head:
            raise ChainError(max(seq - 1, 0), f"is not the one that record {seq} follows")
        if (event == "open") != (seq == 0):
            raise ChainError(seq, "is out of place: a trace opens once, with its first record")
        if event == "close":
            if record.count != seq + 1:
                raise ChainError(seq, f"closes a trace of {record.count} records, not {seq + 1}")
            self.closed = True
