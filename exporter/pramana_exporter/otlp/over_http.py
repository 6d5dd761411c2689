"""OTLP/HTTP on the standard library's client, which imports quickly and is safe across a fork."""

import ssl
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection

from pramana_exporter.otlp.endpoint import PROTOBUF, Endpoint
from pramana_exporter.otlp.transport import LONGEST_RESPONSE, TIMEOUT, BusyError, RefusedError, TooLargeError, Transport
from pramana_proto.errors import UnavailableError

_ADVICE = {401: ": check PRAMANA_HEADERS", 403: ": check PRAMANA_HEADERS", 404: ": check PRAMANA_ENDPOINT's path"}


class HttpTransport(Transport):
    protocol, protocol_error = "HTTP/1.1", HTTPException

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._headers = endpoint.headers | {"content-type": PROTOBUF}
        self._connection = HTTPConnection(endpoint.host, endpoint.port, timeout=TIMEOUT)
        if endpoint.tls:
            context = ssl.create_default_context(cafile=endpoint.certificate)
            self._connection = HTTPSConnection(endpoint.host, endpoint.port, timeout=TIMEOUT, context=context)

    def close(self) -> None:
        self._connection.close()

    def _is_connected(self) -> bool:
        return self._connection.sock is not None

    def _exchange(self, request: bytes) -> bytes:
        response, body = self._post(request)
        status, said = response.status, f"{self._endpoint} answered HTTP {response.status}"
        if 200 <= status < 300:
            # A web server's catch-all page also says 200, and has stored nothing.
            if body and not response.getheader("content-type", "").startswith(PROTOBUF):
                raise UnavailableError(f"{said}, but not in OTLP: check PRAMANA_ENDPOINT")
            return body
        if status == 413:
            raise TooLargeError(f"{said}: the request is too large")
        if status == 400:
            raise RefusedError(said)
        if (seconds := response.getheader("retry-after", "")).isdecimal():
            raise BusyError(said, float(seconds))
        raise UnavailableError(said + _ADVICE.get(status, ""))

    def _post(self, request: bytes) -> tuple[HTTPResponse, bytes]:
        connection = self._connection
        try:
            connection.request("POST", self._endpoint.path, request, self._headers)
        except (BrokenPipeError, ConnectionResetError):
            if connection.sock is None:
                raise  # otherwise the server may have refused before it read everything, and said why
        response = connection.getresponse()
        body = response.read(LONGEST_RESPONSE)
        if not response.isclosed():
            connection.close()
        return response, body
