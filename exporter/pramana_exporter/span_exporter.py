"""Chains decision spans and writes them to the spool, in the agent's own process and before the agent goes on."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from pramana_exporter import forks
from pramana_exporter.settings import Settings
from pramana_exporter.shipper import Shipper
from pramana_exporter.spool import Spool, has_left_behind
from pramana_proto.attributes import EVENT, FIELDS, PAYLOAD, TRACE_ID
from pramana_proto.chain_writer import ChainWriter
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.warning import warn_once
from pramana_proto.words import Event

EXIT_PATIENCE = 3.0
_MOST_OWED = 10_000  # traces whose gap is still to be written


@dataclass(slots=True)
class _Trace:
    chain: ChainWriter = field(default_factory=ChainWriter)
    opening: Record | None = None  # if that could not be written
    lost: int = 0
    cause: str = ""
    time_ns: int = 0
    ended: bool = False


class PramanaSpanExporter(SpanExporter):
    """Exports Pramana's decision spans to the store or endpoint that the environment names, and ignores all others.

    Give it each trace's spans in order and unaltered: use no sampler, span limit or batching processor before it.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings.from_environment()
        self._start()
        forks.guard(self)

    def _start(self) -> None:
        self._lock = threading.RLock()
        self._queue: deque[ReadableSpan] = deque()
        self._busy = False
        self._traces: dict[str, _Trace] = {}
        self._owed: dict[str, _Trace] = {}
        self._spool = Spool(self._settings.spool, remote=self._settings.is_remote)
        self._shipper: Shipper | None = None
        self._paused: Shipper | None = None

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        kept = True
        with self._lock:
            self._queue.extend(spans)
            # A signal handler or finaliser may come in halfway through a record: its spans wait their turn.
            if not self._busy:
                self._busy = True
                try:
                    while self._queue:
                        kept &= self._write(self._queue.popleft())
                finally:
                    self._busy = False
        return SpanExportResult.SUCCESS if kept else SpanExportResult.FAILURE

    def head(self, trace_id: str) -> tuple[int, bytes]:
        """The count and head of a trace's chain. For a closed trace, only until the next span is exported."""
        chain = self._traces[trace_id].chain if trace_id in self._traces else self._last
        return chain.count, chain.head

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Whether everything exported so far has reached its destination."""
        with self._lock:
            settled = self._settle()
        return (self._shipper is None or self._shipper.flush(timeout_millis / 1000)) and settled

    def shutdown(self) -> None:
        """Also delivers what others left, such as the workers that a pool has just terminated."""
        with self._lock:
            if self._shipper is None and has_left_behind(self._spool.folder, self._spool.suffix):
                self._shipper = Shipper(self._settings, self._spool, self._lock, warn_once)
        delivered = self.force_flush(int(EXIT_PATIENCE * 1000))
        # Readers of a local store look in its spool themselves.
        if not delivered and self._spool.files and not self._settings.spool_is_inside_store:
            warn_once(
                f"some decisions are not delivered yet. They are safe in {self._spool.folder}: run `pramana flush`"
            )

    def _write(self, span: ReadableSpan) -> bool:
        attributes: Any = span.attributes
        if not attributes or EVENT not in attributes or TRACE_ID not in attributes:
            return True
        fields: dict[Any, Any] = dict(zip(map(FIELDS.get, attributes), attributes.values(), strict=True))
        fields.pop(None, None)  # attributes that are no field
        fields["time_ns"] = span.end_time
        record = Record(**fields)
        trace_id, event = attributes[TRACE_ID], record.event
        trace = self._traces.get(trace_id) or self._traces.setdefault(trace_id, _Trace())
        self._last = trace.chain
        if event == Event.CLOSE:
            del self._traces[trace_id]
        if self._owed:
            self._settle()
        if not trace.lost and self._append(trace, record, attributes.get(PAYLOAD)):
            return True
        trace.lost, trace.time_ns, trace.ended = trace.lost + 1, record.time_ns, event == Event.CLOSE
        if event == Event.OPEN:
            record.ClearField("digest")
            record.ClearField("size")
            trace.opening = record
        if len(self._owed) < _MOST_OWED:
            self._owed[trace_id] = trace
        warn_once(f"cannot write to {self._spool.folder}: {trace.cause}. Decisions are being lost; traces get a gap")
        self._settle()
        return False

    def _append(self, trace: _Trace, record: Record, payload: bytes | None = None, *, urgent: bool = False) -> bool:
        chain = trace.chain
        count, head = chain.count, chain.head
        try:
            batch_is_full = self._spool.append(chain.append(record, payload), urgent=urgent)
        except OSError as error:
            chain.restart_from(count, head)
            trace.cause = error.strerror or type(error).__name__
            return False
        if self._shipper is None:
            self._shipper = Shipper(self._settings, self._spool, self._lock, warn_once)
        if batch_is_full:
            self._shipper.nudge()
        return True

    def _settle(self) -> bool:
        """Write the gaps that are owed, now that there may be room."""
        for trace_id, trace in list(self._owed.items()):
            owed = partial(Record, trace_id=trace_id, time_ns=trace.time_ns)
            if trace.opening and not self._append(trace, trace.opening, urgent=True):
                return False
            trace.opening = None
            detail = f"{trace.lost} records could not be written to the spool: {trace.cause}"
            if not self._append(trace, owed(event=Event.GAP, detail=detail), urgent=True):
                return False
            if trace.ended:
                self._append(trace, owed(event=Event.CLOSE), urgent=True)
            trace.lost = 0
            del self._owed[trace_id]
        return True

    def before_fork(self) -> None:
        self._lock.acquire()
        self._paused = self._shipper
        if self._paused:
            self._paused.pause_for_fork()

    def after_fork_in_parent(self) -> None:
        if self._paused:
            self._paused.resume_after_fork()
        self._lock.release()

    def after_fork_in_child(self) -> None:
        for file in self._spool.files:
            file.close()
        _inherited.append(self._shipper)  # collecting its connection would close the parent's too
        self._start()


_inherited: list[object] = []
