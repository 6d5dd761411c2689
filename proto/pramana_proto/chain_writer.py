"""Makes the hash chain that `chain` describes and checks.

What many records share is serialised once. The few fields that differ are put beside it, at a fifth of the cost.
"""

from functools import lru_cache, reduce
from hashlib import sha256
from os import urandom

from pramana_proto.chain import SALT_SIZE
from pramana_proto.delta import DeltaWriter, Line, line_of
from pramana_proto.fields import keys, number
from pramana_proto.span import About, DecisionSpan
from pramana_proto.v1.record_pb2 import Entry, Record
from pramana_proto.words import FORMAT_VERSION, Event

_SALTS_AT_ONCE = 16  # each system call also hands the interpreter to another thread
_ID, _SEQ, _PREV, _TIME, _DIGEST, _SIZE = keys(Record, "trace_id", "seq", "prev", "time_ns", "digest", "size")
_STEP, _MARKS, _COUNT, _OTEL, _PARENT = keys(Record, "step", "marks", "count", "otel_trace_id", "otel_parent_id")
_TOKENS_IN, _TOKENS_OUT = keys(Record, "input_tokens", "output_tokens")
[_RECORD] = keys(Entry, "record")
_PREV, _DIGEST = number(_PREV, 32), number(_DIGEST, 32)
_REDACTED = Record(redacted=True).SerializeToString()
_new_hash = sha256().copy


class ChainWriter:
    """Links the records of one trace and encodes their payloads."""

    def __init__(self, trace_id: str) -> None:
        self._id = _text(_ID, trace_id) + _SEQ
        self._salts = b""
        self.count, self.head, self._deltas = 0, b"", DeltaWriter()

    def append(self, span: DecisionSpan) -> bytes:
        """The span as the next record, in a serialised entry."""
        about, payload, head = span.about, span.payload, self.head
        shared, line = about.prepared or _prepare(about)
        parts = [number(self._id, self.count), head and _PREV, head, _TIME, span.time_ns.to_bytes(8, "little")]
        if payload is not None:
            salts = self._salts or urandom(_SALTS_AT_ONCE * SALT_SIZE)
            salt, self._salts = salts[:SALT_SIZE], salts[SALT_SIZE:]
            digest = _new_hash()
            digest.update(salt)
            digest.update(payload)
            parts += _DIGEST, digest.digest(), number(_SIZE, len(payload))
        if span.step:
            marks = reduce(number, span.marks, b"")
            parts += number(_STEP, span.step), number(_MARKS, len(marks)), marks
        elif about.event == Event.CLOSE:
            parts.append(number(_COUNT, self.count + 1))
        if span.tokens:
            parts += number(_TOKENS_IN, span.tokens[0]), number(_TOKENS_OUT, span.tokens[1])
        parts += shared, _otel_fields(*span.otel_ids), _REDACTED if span.redacted else b""
        record = b"".join(parts)
        if payload is None:
            entry = number(_RECORD, len(record)) + record
        else:
            entry = self._deltas.entry(record, salt, payload, line)
        digest = _new_hash()
        digest.update(record)
        self.count, self.head = self.count + 1, digest.digest()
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


@lru_cache(maxsize=256)
def _otel_fields(trace: str, parent: str) -> bytes:
    return _text(_OTEL, trace) + _text(_PARENT, parent)


def _text(key: bytes, text: str) -> bytes:
    return number(key, len(data)) + data if (data := text.encode()) else b""
