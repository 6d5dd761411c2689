"""What the receiver does with a request, whichever protocol brought it. It answers only after the commit."""

import hmac
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from pramana_exporter.receiver.metrics import Metrics
from pramana_exporter.receiver.spans import read_spans
from pramana_exporter.store import Store, open_store
from pramana_proto.errors import PramanaError, UnavailableError
from pramana_proto.limits import MIB

MAX_REQUEST = 32 * MIB  # as sent, and again once decompressed
WORKERS = 2  # one decodes a request while the other waits for the database
READ_TIMEOUT = 30  # seconds
# A Collector with a queue has told the agent that it has the spans, and throws them away on any final refusal.
# So a request with this header is told to try again, for as long as its fault is one that an operator can mend.
QUEUED = "pramana-queued"
NO_TOKEN = "send the header `authorization: Bearer TOKEN`, with the receiver's token"


class Ingest:
    def __init__(self, location: Path | str, token: str, log: Callable[[str], None]) -> None:
        self.metrics, self.has_token = Metrics(), bool(token)
        self._location, self._token, self._log = location, token.encode(), log
        self._store: Store | None = open_store(location, create=True)
        self._turns = threading.Semaphore(WORKERS)
        self._lock = threading.Lock()
        self._fault = ""

    def admits(self, authorization: str) -> bool:
        scheme, _, token = authorization.strip().partition(" ")
        given = token.strip().encode(errors="replace")
        return not self._token or (scheme.lower() == "bearer" and hmac.compare_digest(given, self._token))

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Taken before a request is decoded, which bounds the memory of decoded requests."""
        with self.metrics.under_way(), self._turns:
            yield

    def export(self, request: bytes) -> ExportTraceServiceResponse:
        arrivals, tally = read_spans(request)
        if arrivals:
            with self._using_store() as store, self.metrics.timing_commit():
                store.receive(arrivals)
        self.metrics.count_spans(tally)
        response = ExportTraceServiceResponse()
        if tally.altered:
            message = "decision spans were altered on their way here, so their traces are incomplete"
            response.partial_success.rejected_spans, response.partial_success.error_message = tally.altered, message
            self._log(f"{tally.altered} {message}: take every processor that edits spans off the decision pipeline")
        return response

    def check(self) -> None:
        with self._using_store() as store:
            store.database.query("SELECT 1 FROM traces LIMIT 1")

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    @contextmanager
    def _using_store(self) -> Iterator[Store]:
        """Every fault is one to try again after: on any other answer, a Collector throws the spans away."""
        with self._lock:
            try:
                self._store = self._store or open_store(self._location, create=True)
                yield self._store
            except Exception as error:
                self._disconnect()
                fault = str(error) if isinstance(error, PramanaError) else f"cannot store spans: {error!r}"
                if fault != self._fault:
                    self._log(fault)
                self._fault = fault
                raise UnavailableError("the store is unavailable: try again") from error
            if self._fault:
                self._log("the store is available again")
            self._fault = ""

    def _disconnect(self) -> None:
        store, self._store = self._store, None
        if store:
            with suppress(Exception):
                store.close()
