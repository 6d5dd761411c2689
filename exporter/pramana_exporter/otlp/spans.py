"""Entries as OTLP spans.

A span carries its entry's own bytes, and describes the record in attributes for whoever routes or counts spans.
A chain cannot show that its own end is lost, so one more span in a request lists the traces that have closed.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from os import urandom
from time import time_ns

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, TracesData

from pramana_proto.attributes import (
    CHECKSUM,
    CLOSED,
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
from pramana_proto.chain import entry_digest, parse_all, without_payload
from pramana_proto.framing import Prefixes
from pramana_proto.limits import MAX_ENTRY
from pramana_proto.v1.record_pb2 import Record

SCOPE = "pramana.decisions"
REQUEST_SIZE = 900_000  # with the list of closed traces, under the Collector's limit of 4 MiB and nginx's of 1 MiB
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
_RESOURCES = Prefixes(TracesData.RESOURCE_SPANS_FIELD_NUMBER)
_SCOPES = Prefixes(ResourceSpans.SCOPE_SPANS_FIELD_NUMBER)
_SPANS = Prefixes(ScopeSpans.SPANS_FIELD_NUMBER)
as_attribute = Prefixes(Span.ATTRIBUTES_FIELD_NUMBER).frame
_as_key, _as_value = Prefixes(KeyValue.KEY_FIELD_NUMBER).frame, Prefixes(KeyValue.VALUE_FIELD_NUMBER).frame
_as_text = Prefixes(AnyValue.STRING_VALUE_FIELD_NUMBER).frame
_as_bytes = Prefixes(AnyValue.BYTES_VALUE_FIELD_NUMBER).frame


class SpanWriter:
    """Spans are put together from serialised pieces: concatenated protobuf messages merge, and most pieces repeat."""

    def __init__(self, service: str) -> None:
        resource = Resource(attributes=[KeyValue(key="service.name", value=AnyValue(string_value=service))])
        self._resource = ResourceSpans(resource=resource).SerializeToString()
        self._scope = ScopeSpans(scope=InstrumentationScope(name=SCOPE)).SerializeToString()
        self._places: dict[str, tuple[bytes, bytes]] = {}
        self._closed: list[str] = []
        self._closed_before: list[str] = []

    def request(self, spans: Iterable[bytes]) -> bytes:
        """An ExportTraceServiceRequest. TracesData has the same form, and its module does not import gRPC."""
        return _RESOURCES.frame(self._resource + _SCOPES.frame(self._scope + _SPANS.join(list(spans))))

    def in_requests(self, entries: list[bytes]) -> Iterator[list[bytes]]:
        """The spans of each request that these entries take."""
        spans: list[bytes] = []
        size = 0
        for span in self.spans(entries):
            if size + len(span) > REQUEST_SIZE:
                yield spans + self.closings()
                spans, size = [], 0
            spans.append(span)
            size += len(span)
        if spans:
            yield spans + self.closings()

    def spans(self, entries: list[bytes]) -> Iterator[bytes]:
        for entry, _, _, record in parse_all(entries):
            yield from self._spans(entry, record)
            if record.event == "close":
                self._closed.append(f"{record.trace_id}:{record.count}")

    def closings(self) -> list[bytes]:
        """The span to end a request with, if any. It repeats the last one's traces, in case that request is lost."""
        listed = " ".join(self._closed_before + self._closed)
        self._closed_before, self._closed = self._closed, []
        if not listed:
            return []
        now = time_ns()
        head = _head(urandom(16), urandom(8), b"", "closed", now, now)
        return [head + _attribute(CLOSED, f"{listed} {checksum(listed.encode())}")]

    def _spans(self, entry: bytes, record: Record) -> Iterator[bytes]:
        seq, name = record.seq, record.name
        described = [_described(_KEYS[field], value) for field, value in record.ListFields() if field in _KEYS]
        described += (_described(SEQ, seq), _attribute(ENTRY_DIGEST, entry_digest(entry)))
        if record.kind == "tool":
            described += (_described(OPERATION, "execute_tool"), _described(TOOL, name))
        elif record.kind == "model":
            described.append(_described(OPERATION, OPERATIONS.get(name, name)))
        otel_trace_id, parent = self._place(record)
        name, time = f"{record.event} {name[:_LONGEST_TEXT]}".rstrip(), record.time_ns
        first_id = int(record.trace_id[:16], 16) + seq * MOST_PARTS
        parts = [entry] if len(entry) <= PART_SIZE else _split(entry)
        for place, part in enumerate(parts):
            attributes = (
                described if part is entry else [*described, _described(PART, place), _described(PARTS, len(parts))]
            )
            span_id = ((first_id + place) % (1 << 64) or 1).to_bytes(8)
            head = _head(otel_trace_id, span_id, parent, name, time, time)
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


def _head(trace_id: bytes, span_id: bytes, parent: bytes, name: str, start: int, end: int) -> bytes:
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


def _attribute(key: str, value: str | bytes | int) -> bytes:
    """A span that has only this attribute."""
    if isinstance(value, str):
        typed = _as_text(value.encode())
    elif isinstance(value, bytes):
        typed = _as_bytes(value)
    elif isinstance(value, bool):
        typed = AnyValue(bool_value=value).SerializeToString()
    else:
        typed = AnyValue(int_value=min(value, LARGEST)).SerializeToString()
    return as_attribute(_as_key(key.encode()) + _as_value(typed))


@lru_cache(maxsize=4096)
def _described(key: str, value: str | int) -> bytes:
    return _attribute(key, value[:_LONGEST_TEXT] if isinstance(value, str) else value)
