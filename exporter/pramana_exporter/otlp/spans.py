"""Entries as OTLP spans.

A span carries its entry's own bytes, and describes the record in attributes for whoever routes or counts spans.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, TracesData

from pramana_proto.attributes import (
    CHECKSUM,
    ENTRY,
    ENTRY_DIGEST,
    FIELDS,
    OPERATION,
    OPERATIONS,
    PART,
    PARTS,
    SEQ,
    TOOL,
)
from pramana_proto.chain import entry_digest, parse, without_payload
from pramana_proto.limits import MAX_ENTRY
from pramana_proto.v1.record_pb2 import Record

SCOPE = "pramana.decisions"
PART_SIZE = 256 * 1024
MOST_PARTS = MAX_ENTRY // PART_SIZE + 2
LARGEST = (1 << 63) - 1
_LONGEST_TEXT = 256  # in an attribute; the entry has all of it
_REMEMBERED_TRACES = 20_000
# Lists have no bound, and the OTel ids are the span's own.
_UNDESCRIBED = ("marks", "credentials", "otel_trace_id", "otel_parent_id")
_KEYS = {Record.DESCRIPTOR.fields_by_name[name]: key for key, name in FIELDS.items() if name not in _UNDESCRIBED}
CHECKED = frozenset((*_KEYS.values(), OPERATION, TOOL, SEQ, ENTRY_DIGEST, PART, PARTS))
is_trace_id = re.compile("[0-9a-f]{32}").fullmatch
_is_span_id = re.compile("[0-9a-f]{16}").fullmatch


class SpanWriter:
    """Spans are put together from serialised pieces: concatenated protobuf messages merge, and most pieces repeat."""

    def __init__(self, service: str) -> None:
        resource = Resource(attributes=[KeyValue(key="service.name", value=AnyValue(string_value=service))])
        scope = ScopeSpans(scope=InstrumentationScope(name=SCOPE))
        self._empty = TracesData(resource_spans=[ResourceSpans(resource=resource, scope_spans=[scope])])
        self._places: dict[str, tuple[bytes, bytes]] = {}

    def request(self, spans: Iterable[bytes]) -> bytes:
        """An ExportTraceServiceRequest. TracesData has the same form, and its module does not import gRPC."""
        request = TracesData()
        request.CopyFrom(self._empty)
        add = request.resource_spans[0].scope_spans[0].spans.add
        for span in spans:
            add().MergeFromString(span)
        return request.SerializeToString()

    def spans(self, entry: bytes) -> Iterator[bytes]:
        record = parse(entry)[1]
        seq, name = record.seq, record.name
        described = [_known(_KEYS[field], value) for field, value in record.ListFields() if field in _KEYS]
        described += (_known(SEQ, seq), _attribute(ENTRY_DIGEST, entry_digest(entry)))
        if record.kind == "tool":
            described += (_known(OPERATION, "execute_tool"), _known(TOOL, name))
        elif record.kind == "model":
            described.append(_known(OPERATION, OPERATIONS.get(name, name)))
        otel_trace_id, parent = self._place(record)
        name, time = f"{record.event} {name[:_LONGEST_TEXT]}".rstrip(), record.time_ns
        first_id = int(record.trace_id[:16], 16) + seq * MOST_PARTS
        parts = [entry] if len(entry) <= PART_SIZE else _split(entry)
        for place, part in enumerate(parts):
            attributes = described if part is entry else [*described, _known(PART, place), _known(PARTS, len(parts))]
            span_id = ((first_id + place) % (1 << 64) or 1).to_bytes(8)
            head = span_head(otel_trace_id, span_id, parent, name, time, time)
            attributes.sort()
            checked = b"".join([head, *attributes])
            yield b"".join((checked, _attribute(CHECKSUM, checksum(checked)), _attribute(ENTRY, part)))

    def _place(self, record: Record) -> tuple[bytes, bytes]:
        """The OTel trace and parent of a record. One that names none goes where its trace opened."""
        trace_id = record.trace_id
        if is_trace_id(otel_trace_id := record.otel_trace_id):
            parent = record.otel_parent_id
            place = bytes.fromhex(otel_trace_id), bytes.fromhex(parent) if _is_span_id(parent) else b""
        else:
            place = self._places.get(trace_id) or (bytes.fromhex(trace_id), b"")
        if record.event == "close":
            self._places.pop(trace_id, None)
        elif trace_id not in self._places:
            if len(self._places) >= _REMEMBERED_TRACES:
                self._places.clear()
            self._places[trace_id] = place
        return place


def _split(entry: bytes) -> list[bytes]:
    """The record goes alone, so that a store can keep it without the payload of a trace that was erased."""
    cut = min(len(without_payload(entry)), PART_SIZE)
    return [entry[:cut], *(entry[at : at + PART_SIZE] for at in range(cut, len(entry), PART_SIZE))]


def span_head(trace_id: bytes, span_id: bytes, parent: bytes, name: str, start: int, end: int) -> bytes:
    return Span(
        trace_id=trace_id,
        span_id=span_id,
        parent_span_id=parent,
        name=name,
        kind=Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=start,
        end_time_unix_nano=end,
    ).SerializeToString()


def checksum(checked: bytes) -> str:
    """Of a span's head, then its CHECKED attributes in the order of their bytes."""
    return sha256(checked).hexdigest()[:16]


def _attribute(key: str, value: Any) -> bytes:
    """A span that has only this attribute."""
    pair = KeyValue(key=key)
    if isinstance(value, str):
        pair.value.string_value = value[:_LONGEST_TEXT]
    elif isinstance(value, bytes):
        pair.value.bytes_value = value
    elif isinstance(value, bool):
        pair.value.bool_value = value
    else:
        pair.value.int_value = min(value, LARGEST)
    return framed(pair.SerializeToString())


def framed(pair: bytes) -> bytes:
    return _attribute_tag(len(pair)) + pair


@lru_cache(maxsize=4096)
def _attribute_tag(length: int) -> bytes:
    """What protobuf writes before one of a span's attributes: the field's number, then the length as a varint."""
    tag = [Span.ATTRIBUTES_FIELD_NUMBER << 3 | 2]
    while length > 0x7F:
        tag.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*tag, length])


_known = lru_cache(maxsize=4096)(_attribute)
