"""OTLP/gRPC."""

import ssl
from pathlib import Path

import grpc

from pramana_exporter.otlp.endpoint import GRPC_SERVICE, Endpoint
from pramana_exporter.otlp.transport import TIMEOUT, RefusedError, TooLargeError
from pramana_proto.errors import UnavailableError

# Direct, as over HTTP. With a shared pool, a new channel would inherit the back-off of the one that failed.
_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


class GrpcTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        if endpoint.tls:
            # gRPC would trust its own bundle of authorities, where users expect the system's.
            trusted = endpoint.certificate or ssl.get_default_verify_paths().cafile
            credentials = grpc.ssl_channel_credentials(Path(trusted).read_bytes() if trusted else None)
            self._channel = grpc.secure_channel(str(endpoint), credentials, _OPTIONS)
        else:
            self._channel = grpc.insecure_channel(str(endpoint), _OPTIONS)
        self._export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(f"/{GRPC_SERVICE}/Export")

    def send(self, request: bytes) -> bytes:
        try:
            return self._export(request, TIMEOUT, tuple(self._endpoint.headers.items()))
        except grpc.RpcError as error:
            code, details = error.code(), ascii(error.details() or "")[1:-1][:300]
            said = f"cannot send to {self._endpoint}: gRPC {code.name} ({details})"
            if code is grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
                raise TooLargeError(said) from error
            if code is grpc.StatusCode.INVALID_ARGUMENT:
                raise RefusedError(said) from error
            if code in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
                said += ": check PRAMANA_HEADERS"
            raise UnavailableError(said) from error

    def close(self) -> None:
        """Also from another thread, to end a call that is under way."""
        self._channel.close()
