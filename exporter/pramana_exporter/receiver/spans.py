"""OTLP spans as entries again, with word of any that was altered on its way."""

import re
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValueList
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from pramana_exporter.otlp.spans import CHECKED, LARGEST, MOST_PARTS, PART_SIZE, as_attribute, checksum, is_trace_id
from pramana_exporter.receiver.shallow import ShallowRequest, ShallowSpans
from pramana_exporter.store.arrivals import Arrivals, Offer, Part
from pramana_proto.attributes import CHECKSUM, CLOSED, ENTRY, ENTRY_DIGEST, PART, PARTS, SEQ, TRACE_ID
from pramana_proto.errors import DamagedError
from pramana_proto.framing import Prefixes, batches

_BATCH_SIZE = 1 << 16
_join = Prefixes(1).join  # the only field of ShallowSpans, and of KeyValueList
_READ = {
    **dict.fromkeys((TRACE_ID, ENTRY_DIGEST, CHECKSUM, CLOSED), attrgetter("value.string_value")),
    **dict.fromkeys((SEQ, PART, PARTS), attrgetter("value.int_value")),
    ENTRY: attrgetter("value.bytes_value"),
}
_CLOSING = re.compile("([0-9a-f]{32}):([0-9]{1,18})")


class Tally(NamedTuple):
    accepted: int
    ignored: int  # not Pramana's
    altered: int


def read_spans(request: bytes) -> tuple[Arrivals, Tally]:
    """From an ExportTraceServiceRequest in protobuf."""
    reader = _Reader()
    try:
        resources = ShallowRequest.FromString(request).resource_spans
        spans = chain.from_iterable(scope.spans for resource in resources for scope in resource.scope_spans)
        for batch in batches(spans, _BATCH_SIZE):
            reader.read(batch)
    except DecodeError as error:
        raise DamagedError("the body is not an ExportTraceServiceRequest in protobuf") from error
    return reader.arrivals, Tally(reader.ours - reader.altered, reader.ignored, reader.altered)


class _Reader:
    def __init__(self) -> None:
        self.arrivals = Arrivals()
        self.ours = self.ignored = self.altered = 0

    def read(self, batch: list[bytes]) -> None:
        """A span that is not as it was sent flags its trace, and an entry that is intact is still kept."""
        arrivals = self.arrivals
        offers: list[Offer] = []
        for span, values, covered in _decoded(batch):
            get = values.get
            if ENTRY not in values and CHECKSUM not in values:
                self.ignored += not self._take_closings(get(CLOSED, ""), span.end_time_unix_nano)
                continue
            self.ours += 1
            trace_id, seq, digest, data = get(TRACE_ID, ""), get(SEQ, 0), get(ENTRY_DIGEST, ""), get(ENTRY, b"")
            if not is_trace_id(trace_id) or not 0 <= seq < LARGEST:
                self.altered += 1  # the trace that it came from shows a hole
                continue
            intact = checksum(_head(span) + covered) == get(CHECKSUM)
            if PARTS not in values:
                offers.append((trace_id, seq, digest, data, intact))
                continue
            part = Part(seq, digest, get(PART, 0), values[PARTS], data)
            if fits := is_trace_id(digest) and 0 <= part.place < part.parts <= MOST_PARTS and len(data) <= PART_SIZE:
                arrivals[trace_id].parts.append(part)
            if not (fits and intact):
                arrivals[trace_id].conflicts.append((seq, b""))
                self.altered += 1
        self.altered += arrivals.take(offers)

    def _take_closings(self, text: str, time: int) -> bool:
        listed, _, given = text.rpartition(" ")
        if not text or checksum(listed.encode()) != given:
            return False
        for trace_id, count in _CLOSING.findall(listed):
            self.arrivals[trace_id].closing = int(count), min(time, LARGEST)
        return True


def _decoded(batch: list[bytes]) -> Iterator[tuple[Any, dict[str, Any], bytes]]:
    """Each span, the values that a receiver reads, and the attributes that its checksum covers.

    Most attributes repeat, so each distinct one is decoded once.
    """
    spans = ShallowSpans.FromString(_join(batch)).spans[:]
    attributes = [span.attributes[:] for span in spans]
    distinct = list(set().union(*attributes))
    values, covered = {}, {}
    for data, pair in zip(distinct, KeyValueList.FromString(_join(distinct)).values, strict=True):
        key = pair.key
        if key in _READ:
            values[data] = key, _READ[key](pair)
        if key in CHECKED:
            covered[data] = as_attribute(pair.SerializeToString())  # a Collector writes it in other bytes
    for span, own in zip(spans, attributes, strict=True):
        # A Collector may reorder attributes, and add its own.
        yield span, dict(filter(None, map(values.get, own))), b"".join(sorted(filter(None, map(covered.get, own))))


def _head(span: Any) -> bytes:
    """As the sender serialised it."""
    span.ClearField("attributes")
    span.DiscardUnknownFields()
    span.kind = Span.SPAN_KIND_INTERNAL
    head: bytes = span.SerializeToString()
    return head
