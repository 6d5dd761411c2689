"""OTLP spans as entries again, with word of any that was altered on its way."""

from operator import itemgetter
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from pramana_exporter.otlp.spans import (
    CHECKED,
    LARGEST,
    MOST_PARTS,
    PART_SIZE,
    checksum,
    framed,
    is_trace_id,
    span_head,
)
from pramana_exporter.store.arrivals import Arrivals, Part
from pramana_proto.attributes import CHECKSUM, ENTRY, ENTRY_DIGEST, PART, PARTS, SEQ, TRACE_ID
from pramana_proto.errors import DamagedError

_Pairs = dict[str, tuple[bytes, AnyValue]]  # for each key, what the checksum covers and the value
_ABSENT = (b"", AnyValue())
_MOST_REMEMBERED = 2000
_checked = itemgetter(0)


class Tally(NamedTuple):
    accepted: int
    ignored: int  # not Pramana's
    altered: int


def read_spans(request: bytes) -> tuple[Arrivals, Tally]:
    """From an ExportTraceServiceRequest in protobuf."""
    arrivals, accepted, ignored, altered = Arrivals(), 0, 0, 0
    decode = _Attributes().__getitem__
    try:
        for resource in _Request.FromString(request).resource_spans:
            for scope in resource.scope_spans:
                for span in map(_Span.FromString, scope.spans):
                    pairs = dict(map(decode, span.attributes[:]))
                    if ENTRY not in pairs and CHECKSUM not in pairs:
                        ignored += 1
                    elif _read_span(span, pairs, arrivals):
                        accepted += 1
                    else:
                        altered += 1
    except DecodeError as error:
        raise DamagedError("the body is not an ExportTraceServiceRequest in protobuf") from error
    return arrivals, Tally(accepted, ignored, altered)


def _read_span(span: Any, pairs: _Pairs, arrivals: Arrivals) -> bool:
    """Whether the span is as it was sent. If not, its trace is flagged, and an entry that is intact is still kept."""
    get = pairs.get
    trace_id, seq = get(TRACE_ID, _ABSENT)[1].string_value, get(SEQ, _ABSENT)[1].int_value
    if not (trace_id in arrivals or is_trace_id(trace_id)) or not 0 <= seq < LARGEST:
        return False  # the trace that it came from shows a hole
    head = span_head(
        span.trace_id, span.span_id, span.parent_span_id, span.name, span.start_time_unix_nano, span.end_time_unix_nano
    )
    # A Collector may reorder attributes, and add its own.
    checked = head + b"".join(sorted(map(_checked, pairs.values())))
    intact = checksum(checked) == get(CHECKSUM, _ABSENT)[1].string_value
    data, digest = get(ENTRY, _ABSENT)[1].bytes_value, get(ENTRY_DIGEST, _ABSENT)[1].string_value
    arrived = arrivals[trace_id]
    if PARTS in pairs:
        part = Part(seq, digest, get(PART, _ABSENT)[1].int_value, pairs[PARTS][1].int_value, data)
        if is_trace_id(digest) and 0 <= part.place < part.parts <= MOST_PARTS and len(data) <= PART_SIZE:
            arrived.parts.append(part)
        else:
            intact = False
    elif not arrived.take(trace_id, seq, digest, data):
        return False
    if not intact:
        arrived.conflicts.append((seq, b""))
    return intact


class _Attributes(dict[bytes, tuple[str, tuple[bytes, AnyValue]]]):
    """Decodes each distinct attribute of a request once."""

    def __missing__(self, data: bytes) -> tuple[str, tuple[bytes, AnyValue]]:
        pair = KeyValue.FromString(data)
        key = pair.key
        if key not in CHECKED:
            return key, (b"", pair.value)
        # Serialised again, since a Collector writes the same message in other bytes.
        decoded = key, (framed(pair.SerializeToString()), pair.value)
        if key != ENTRY_DIGEST:
            if len(self) > _MOST_REMEMBERED:
                self.clear()
            self[data] = decoded
        return decoded


def _shallow_types() -> list[Any]:
    """TracesData, which has the form of an export request, with its spans left as bytes; and Span, with its attributes.

    So a request is decoded one span at a time, and an attribute that repeats is not decoded again.
    """
    pool = descriptor_pool.DescriptorPool()
    for file in trace_pb2.DESCRIPTOR.dependencies:
        pool.AddSerializedFile(file.serialized_pb)
    schema = descriptor_pb2.FileDescriptorProto.FromString(trace_pb2.DESCRIPTOR.serialized_pb)
    for message in schema.message_type:
        for field in message.field:
            if (message.name, field.name) in (("ScopeSpans", "spans"), ("Span", "attributes")):
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
    pool.AddSerializedFile(schema.SerializeToString())
    types = pool.FindFileByName(schema.name).message_types_by_name
    return [message_factory.GetMessageClass(types[name]) for name in ("TracesData", "Span")]


_Request, _Span = _shallow_types()
