"""Makes the hash chain that `chain` describes and checks."""

from os import urandom

from pramana_proto.chain import SALT_SIZE, payload_digest, record_hash
from pramana_proto.delta import DeltaWriter
from pramana_proto.v1.record_pb2 import Entry, Record
from pramana_proto.words import FORMAT_VERSION, NESTED_RUN, Event

_SALTS_AT_ONCE = 16  # each system call also hands the interpreter to another thread


class ChainWriter:
    """Links the records of one trace and encodes their payloads."""

    def __init__(self) -> None:
        self.count = 0
        self.head = b""
        self._deltas = DeltaWriter()
        self._salts = b""

    def append(self, record: Record, payload: bytes | None = None) -> bytes:
        """Fill in the chain's fields of `record`, and return it as a serialised entry."""
        record.seq = self.count
        record.prev = self.head
        event = record.event
        if event == Event.OPEN:
            record.version = FORMAT_VERSION
        elif event == Event.CLOSE:
            record.count = self.count + 1
        if payload is None:
            linked = record.SerializeToString()
            entry = Entry(record=linked)
        else:
            salts = self._salts or urandom(_SALTS_AT_ONCE * SALT_SIZE)
            salt, self._salts = salts[:SALT_SIZE], salts[SALT_SIZE:]
            record.digest = payload_digest(salt, payload)
            record.size = len(payload)
            linked = record.SerializeToString()
            # A nested run's arguments and result stand alone, so that they can be erased along with its own trace.
            if record.link if event == Event.END else record.detail == NESTED_RUN:
                entry = Entry(record=linked, salt=salt, data=payload)
            else:
                entry = self._deltas.entry(linked, salt, payload, (event, record.name), (record.lane, record.function))
        self.count += 1
        self.head = record_hash(linked)
        return entry.SerializeToString()

    def restart_from(self, count: int, head: bytes) -> None:
        """Take back entries that could not be kept, so that the next one follows the last that was."""
        self.count, self.head, self._deltas = count, head, DeltaWriter()
