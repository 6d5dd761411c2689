"""OTLP/gRPC: one unary call over HTTP/2.

Not on grpcio, whose native threads and fork handlers can hang an agent that forks while the shipper is using it.
"""

import logging
import socket
import ssl
import struct
from contextvars import ContextVar
from urllib.parse import unquote

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from pramana_exporter.otlp.endpoint import GRPC_SERVICE, Endpoint
from pramana_exporter.otlp.transport import LONGEST_RESPONSE, TIMEOUT, RefusedError, TooLargeError, Transport
from pramana_proto.errors import UnavailableError

_PREFIX = struct.Struct(">?I")  # whether a message is compressed, and its length
_OK, _INVALID_ARGUMENT, _PERMISSION_DENIED, _RESOURCE_EXHAUSTED, _UNAUTHENTICATED = "0", "3", "7", "8", "16"
# The header compressor logs every header, the token too, to an application that has turned on DEBUG.
_calling = ContextVar("pramana.grpc", default=False)
for _logger in ("hpack.hpack", "hpack.table"):
    logging.getLogger(_logger).addFilter(lambda _: not _calling.get())


class GrpcTransport(Transport):
    protocol, protocol_error = "gRPC", H2Error

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._headers = [
            (":method", "POST"),
            (":scheme", "https" if endpoint.tls else "http"),
            (":path", f"/{GRPC_SERVICE}/Export"),
            (":authority", str(endpoint)),
            ("te", "trailers"),
            ("content-type", "application/grpc"),
            ("grpc-timeout", f"{TIMEOUT:.0f}S"),
            *endpoint.headers.items(),
        ]
        self._connection: _Connection | None = None

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.socket.close()

    def _is_connected(self) -> bool:
        return self._connection is not None

    def _exchange(self, request: bytes) -> bytes:
        token = _calling.set(True)
        try:
            self._connection = self._connection or _Connection(self._endpoint)
            fields, body = self._connection.call(self._headers, _PREFIX.pack(False, len(request)) + request)
        finally:
            _calling.reset(token)
        status = fields.get("grpc-status", "")[:2]
        if status == _OK:
            return body[_PREFIX.size :]
        if not status.isdecimal():
            raise UnavailableError(f"{self._endpoint} answered, but not in gRPC: check PRAMANA_PROTOCOL")
        message = unquote(fields.get("grpc-message", ""))[:300]
        said = f"{self._endpoint} answered gRPC status {int(status)}, {message!a}"
        if status == _RESOURCE_EXHAUSTED and "larger than max" in message:
            raise TooLargeError(said)
        if status == _INVALID_ARGUMENT:
            raise RefusedError(said)
        raise UnavailableError(said + ": check PRAMANA_HEADERS" * (status in (_UNAUTHENTICATED, _PERMISSION_DENIED)))


class _Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        self.socket = socket.create_connection((endpoint.host, endpoint.port), TIMEOUT)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if endpoint.tls:
            with self.socket as plain:  # wrapping takes its descriptor over
                context = ssl.create_default_context(cafile=endpoint.certificate)
                context.set_alpn_protocols(["h2"])
                self.socket = context.wrap_socket(plain, server_hostname=endpoint.host)
        self._http = H2Connection(H2Configuration(header_encoding="latin-1"))
        self._http.initiate_connection()

    def call(self, headers: list[tuple[str, str]], message: bytes) -> tuple[dict[str, str], bytes]:
        """The response's headers with its trailers, and its body. It may come before all of the message has gone."""
        http, unsent = self._http, memoryview(message)
        stream = http.get_next_available_stream_id()
        http.send_headers(stream, headers)
        fields: dict[str, str] = {}
        body = b""
        while len(body) < LONGEST_RESPONSE:
            while size := min(
                len(unsent), max(http.local_flow_control_window(stream), 0), http.max_outbound_frame_size
            ):
                http.send_data(stream, unsent[:size], end_stream=size == len(unsent))
                unsent = unsent[size:]
            self.socket.sendall(http.data_to_send())
            if not (received := self.socket.recv(LONGEST_RESPONSE)):
                break
            for event in http.receive_data(received):
                if isinstance(event, events.ConnectionTerminated):
                    raise ConnectionError("the server is closing the connection")
                if getattr(event, "stream_id", None) != stream:
                    continue
                if isinstance(event, events.ResponseReceived | events.TrailersReceived):
                    fields |= {str(name): str(value) for name, value in event.headers}
                elif isinstance(event, events.DataReceived):
                    body += event.data
                    http.acknowledge_received_data(event.flow_controlled_length, stream)
                elif isinstance(event, events.StreamEnded):
                    return fields, body
                elif isinstance(event, events.StreamReset):
                    raise ConnectionError("the server cancelled the call")
        raise ConnectionError("the connection ended without an answer (is PRAMANA_PROTOCOL right?)")
