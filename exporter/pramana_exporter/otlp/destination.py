"""Delivers entries to a Collector or a receiver. They leave the spool only once it has taken every span."""

import os
from collections.abc import Callable

from google.protobuf.message import DecodeError

from pramana_exporter.otlp.endpoint import Endpoint
from pramana_exporter.otlp.spans import SpanWriter
from pramana_exporter.otlp.transport import RefusedError, TooLargeError, Transport
from pramana_proto.errors import UnavailableError


class OtlpDestination:
    def __init__(
        self, endpoint: Endpoint, transport: Callable[[Endpoint], Transport], on_progress: Callable[[], None]
    ) -> None:
        self._endpoint, self._transport, self._on_progress = endpoint, transport(endpoint), on_progress
        self._writer = SpanWriter(os.environ.get("OTEL_SERVICE_NAME") or "unknown_service")

    def add(self, entries: list[bytes]) -> None:
        refusal = None
        for spans in self._writer.in_requests(entries):
            try:
                self._send(spans)
            except RefusedError as error:
                refusal = error  # the rest are still offered
        if refusal:
            raise refusal

    def probe(self) -> None:
        """Send a request with no span, which any OTLP server takes and none stores."""
        self._send([])

    def close(self) -> None:
        self._transport.close()

    def _send(self, spans: list[bytes]) -> None:
        try:
            response = self._transport.send(self._writer.request(spans))
        except TooLargeError as error:
            if len(spans) == 1:
                raise RefusedError(str(error)) from error
            self._send(spans[: len(spans) // 2])
            self._send(spans[len(spans) // 2 :])
        else:
            self._on_progress()
            if response not in (b"", b"\n\0"):  # the two ways to say that all were taken
                self._check(response)

    def _check(self, response: bytes) -> None:
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

        try:
            partial = ExportTraceServiceResponse.FromString(response).partial_success
        except DecodeError as error:
            raise UnavailableError(f"{self._endpoint} did not answer in OTLP: check PRAMANA_ENDPOINT") from error
        if partial.rejected_spans:
            raise RefusedError(f"{self._endpoint} rejected spans, saying {partial.error_message[:300]!a}")
