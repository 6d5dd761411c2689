"""A trace's row in the store: what lists show, kept up as its records arrive in any order."""

from dataclasses import dataclass, fields
from operator import attrgetter

from pramana_exporter.store.database import indexable
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.words import Status

# A record's numbers are unsigned, and one that the database cannot hold would stop the whole batch for good.
_LARGEST = (1 << 63) - 1


@dataclass(slots=True)
class Summary:
    id: str
    name: str = ""
    started: int = 0
    ended: int = 0
    status: str = Status.OPEN
    steps: int = 0
    otel_trace_id: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    link: str = ""  # the trace that this one came from
    records: int = 0
    top: int = -1  # the highest sequence number so far
    head: bytes = b""  # that record's hash
    closed: int = 0  # the count in the closing record, or the one that its sender announced
    faults: int = 0  # gaps, conflicting duplicates and broken links
    erased: int = 0

    def count(self, records: list[Record], last_hash: bytes) -> set[tuple[str, str]]:
        """Take in records that are new to the store, in order. Returns their labels: the models, tools and so on."""
        named, otel_trace_ids = set(), set()
        steps = input_tokens = output_tokens = 0
        for record in records:
            event = record.event
            if event == "start":
                steps += 1
                kind = record.kind
                named.add((kind, record.model if kind == "model" else record.name))
                otel_trace_ids.add(record.otel_trace_id)
            elif event == "end":
                input_tokens += record.input_tokens
                output_tokens += record.output_tokens
                if record.link:
                    named.add(("sender" if record.kind == "message" else "nested", record.link.partition(":")[0]))
            elif event == "open":
                self.name, self.otel_trace_id = indexable(record.name), indexable(record.otel_trace_id)
                self.started, self.link = record.time_ns, indexable(record.link.partition(":")[0])
            elif event == "close":
                self.closed = min(record.count, _LARGEST)
            elif event == "gap":
                self.faults += 1
        self.steps += steps
        self.records += len(records)
        self.input_tokens = min(self.input_tokens + input_tokens, _LARGEST)
        self.output_tokens = min(self.output_tokens + output_tokens, _LARGEST)
        self.started = min(self.started or records[0].time_ns, _LARGEST)
        if (seq := records[-1].seq) > self.top:
            self.top, self.head, self.ended = seq, last_hash, min(records[-1].time_ns, _LARGEST)
        # One run may take steps in several OTel traces.
        named.update([("otel", other) for other in otel_trace_ids - {"", self.otel_trace_id}])
        return named

    def expect(self, count: int, time: int) -> None:
        """The sender has sent the closing record, so the trace is incomplete for as long as that has not come."""
        if not self.closed and count > self.top + 1:
            self.closed, self.started, self.ended = count, self.started or time, self.ended or time

    @property
    def has_all_records(self) -> bool:
        return self.closed == self.records == self.top + 1

    def judge(self) -> None:
        if self.faults or self.records != self.top + 1 or self.closed not in (0, self.records):
            self.status = Status.INCOMPLETE
        else:
            self.status = Status.COMPLETE if self.closed else Status.OPEN

    def row(self) -> tuple[object, ...]:
        return _row(self)


COLUMNS = [column.name for column in fields(Summary)]
_row: "attrgetter[tuple[object, ...]]" = attrgetter(*COLUMNS)
SELECT = f"SELECT {', '.join(COLUMNS)} FROM traces"
