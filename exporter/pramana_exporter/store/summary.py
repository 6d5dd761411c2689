"""A trace's row in the store: what lists show, kept up as its records arrive in any order."""

from dataclasses import dataclass, fields
from operator import attrgetter

from pramana_exporter.store.database import indexable
from pramana_exporter.store.segments import Link
from pramana_proto.words import Status

_LARGEST = (1 << 63) - 1
_FROM_RECORDS = ("started", "ended", "input_tokens", "output_tokens", "closed")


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
    closed: int = 0  # the count in the closing record
    faults: int = 0  # gaps, conflicting duplicates and broken links
    erased: int = 0

    def count(self, links: list[Link], labels: set[tuple[str, str, str]]) -> None:
        """Take in records that are new to the store, in order, and gather the models and tools that they name."""
        named = set()
        for link in links:
            record = link.record
            event = record.event
            if event == "start":
                self.steps += 1
                kind = record.kind
                named.add((kind, record.model if kind == "model" else record.name))
                if (otel_trace_id := record.otel_trace_id) != self.otel_trace_id and otel_trace_id:
                    named.add(("otel", otel_trace_id))  # one run may take steps in several OTel traces
            elif event == "end":
                self.input_tokens += record.input_tokens
                self.output_tokens += record.output_tokens
                if record.link:
                    named.add(("sender" if record.kind == "message" else "nested", record.link.partition(":")[0]))
            elif event == "open":
                self.name, self.otel_trace_id = indexable(record.name), indexable(record.otel_trace_id)
                self.started, self.link = record.time_ns, indexable(record.link.partition(":")[0])
            elif event == "close":
                self.closed = record.count
            elif event == "gap":
                self.faults += 1
        last = links[-1]
        self.records += len(links)
        self.started = self.started or links[0].record.time_ns
        if last.record.seq > self.top:
            self.top, self.head, self.ended = last.record.seq, last.hash, last.record.time_ns
        labels.update([(self.id, indexable(kind), indexable(name)) for kind, name in named])
        # A record's numbers are unsigned, and one that the database cannot hold would stop the whole batch for good.
        for column in _FROM_RECORDS:
            if getattr(self, column) > _LARGEST:
                setattr(self, column, _LARGEST)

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
