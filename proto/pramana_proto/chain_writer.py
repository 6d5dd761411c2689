"""Makes the hash chain that `chain` describes and checks.

What many records share is serialised once. The few fields that differ are put beside it, at a fifth of the cost.
"""

from os import urandom
from struct import Struct

from pramana_proto.chain import SALT_SIZE, payload_digest, record_hash
from pramana_proto.delta import DeltaWriter, Line, line_of
from pramana_proto.framing import BYTES, FIXED64, VARINT, Prefixes, key, packed
from pramana_proto.span import About, DecisionSpan
from pramana_proto.v1.record_pb2 import Entry, Record
from pramana_proto.words import FORMAT_VERSION, Event

_SALTS_AT_ONCE = 16  # each system call also hands the interpreter to another thread
_ID, _SEQ = Prefixes(Record.TRACE_ID_FIELD_NUMBER), key(Record.SEQ_FIELD_NUMBER)
_PREV, _TIME = Prefixes(Record.PREV_FIELD_NUMBER)[32], key(Record.TIME_NS_FIELD_NUMBER, FIXED64)
_DIGEST, _SIZE = Prefixes(Record.DIGEST_FIELD_NUMBER)[32], key(Record.SIZE_FIELD_NUMBER)
_STEP, _MARK = key(Record.STEP_FIELD_NUMBER), key(Record.MARKS_FIELD_NUMBER)
_MARKS = key(Record.MARKS_FIELD_NUMBER, BYTES)
_TOKENS_IN, _TOKENS_OUT = key(Record.INPUT_TOKENS_FIELD_NUMBER), key(Record.OUTPUT_TOKENS_FIELD_NUMBER)
_OTEL, _PARENT = Prefixes(Record.OTEL_TRACE_ID_FIELD_NUMBER), Prefixes(Record.OTEL_PARENT_ID_FIELD_NUMBER)
_COUNT, _RECORD = key(Record.COUNT_FIELD_NUMBER), Prefixes(Entry.RECORD_FIELD_NUMBER)
_REDACTED = Record(redacted=True).SerializeToString()
_split_salts = Struct(f"{SALT_SIZE}s" * _SALTS_AT_ONCE).unpack


class ChainWriter:
    """Links the records of one trace and encodes their payloads."""

    def __init__(self) -> None:
        self.count, self.head, self._deltas = 0, b"", DeltaWriter()
        self._salts: list[bytes] = []
        self._ids = b""  # the fields that name the trace, and its place in the OTel trace
        self._otel_ids: object = None

    def append(self, span: DecisionSpan) -> bytes:
        """The span as the next record, in a serialised entry."""
        about, payload, count = span.about, span.payload, self.count
        shared, line = about.prepared or _prepare(about)
        if span.otel_ids is not self._otel_ids:
            trace, parent = self._otel_ids = span.otel_ids
            self._ids = b"".join((_text(_ID, span.trace_id), _text(_OTEL, trace), _text(_PARENT, parent)))
        parts = [self._ids, shared, _SEQ, VARINT[count], _TIME, span.time_ns.to_bytes(8, "little")]
        if count:
            parts += _PREV, self.head
        if payload is not None:
            if not self._salts:
                self._salts += _split_salts(urandom(_SALTS_AT_ONCE * SALT_SIZE))
            salt = self._salts.pop()
            parts += _DIGEST, payload_digest(salt, payload), _SIZE, VARINT[len(payload)]
        if span.step:
            parts += _STEP, VARINT[span.step]
            marks = span.marks
            parts += (_MARK, VARINT[marks[0]]) if len(marks) == 1 else (_MARKS, packed(marks))
        elif about.event == Event.CLOSE:
            parts += _COUNT, VARINT[count + 1]
        if span.tokens:
            parts += _TOKENS_IN, VARINT[span.tokens[0]], _TOKENS_OUT, VARINT[span.tokens[1]]
        if span.redacted:
            parts.append(_REDACTED)
        record = b"".join(parts)
        entry = _RECORD.frame(record) if payload is None else self._deltas.entry(record, salt, payload, line)
        self.count, self.head = count + 1, record_hash(record)
        return entry

    def restart_from(self, count: int, head: bytes) -> None:
        """Take back entries that could not be kept, so that the next one follows the last that was."""
        self.count, self.head, self._deltas = count, head, DeltaWriter()


def _prepare(about: About) -> tuple[bytes, Line | None]:
    record = Record(event=about.event, **about.fields)
    if about.event == Event.OPEN:
        record.version = FORMAT_VERSION
    prepared = about.prepared = record.SerializeToString(), line_of(record)
    return prepared


def _text(field: Prefixes, text: str) -> bytes:
    return field.frame(text.encode()) if text else b""
