"""The hash chain: each record holds its number, the hash of the one before, and a salted digest of its payload."""

from hashlib import sha256

from google.protobuf.message import DecodeError

from pramana_proto.delta import DeltaReader
from pramana_proto.errors import ChainError, DamagedError, FormatTooNewError
from pramana_proto.v1.record_pb2 import Entry, Record
from pramana_proto.words import FORMAT_VERSION

SALT_SIZE = 16
# Bound once: looking a method up on a message class costs a tenth of checking a record.
_parse_entry, _parse_record = Entry.FromString, Record.FromString


def record_hash(record: bytes) -> bytes:
    return sha256(record).digest()


def payload_digest(salt: bytes, payload: bytes) -> bytes:
    digest = sha256(salt)
    digest.update(payload)
    return digest.digest()


def entry_digest(entry: bytes) -> str:
    """What a span says of the entry that it carries, so that a receiver finds a change without rebuilding deltas."""
    return sha256(entry).hexdigest()[:32]


def parse(entry: bytes) -> tuple[Entry, Record]:
    try:
        parsed = _parse_entry(entry)
        return parsed, _parse_record(parsed.record)
    except DecodeError as error:
        raise DamagedError("cannot be parsed") from error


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

    def read(self, data: bytes) -> tuple[Entry, Record, bytes | None]:
        """The next entry, its record, and its whole payload: None if it has none, or it was withheld or erased."""
        seq = self.count
        try:
            entry = _parse_entry(data)
            record = _parse_record(linked := entry.record)
        except DecodeError as error:
            raise ChainError(seq, "cannot be parsed") from error
        self._check_link(record)
        payload = None
        if salt := entry.salt:
            try:
                payload = self._deltas.payload(entry)
            except DamagedError as error:
                raise ChainError(seq, str(error)) from error
            # The salt's length is fixed, or bytes could move between it and the payload.
            if len(salt) != SALT_SIZE or len(payload) != record.size or payload_digest(salt, payload) != record.digest:
                raise ChainError(seq, "has a payload that does not match its digest")
        elif entry.data:
            raise ChainError(seq, "has a payload without a salt")
        self.count = seq + 1
        self.head = sha256(linked).digest()
        return entry, record, payload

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
