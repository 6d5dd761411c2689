"""PRAMANA_ENDPOINT and its companions, as people type them. No message quotes a header, which may be a secret."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from pramana_exporter.settings import Settings
from pramana_proto.errors import UsageError

TRACES_PATH = "/v1/traces"
GRPC_SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
PROTOBUF = "application/x-protobuf"
_IS_GRPC = {"grpc": True, "http/protobuf": False, "http": False}
_HEADER = re.compile(r"\s*([\w.-]+)\s*[=:](.*)", re.ASCII | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Endpoint:
    host: str
    port: int
    path: str
    grpc: bool
    tls: bool
    certificate: Path | None  # the authority to trust in place of the system's
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        given = settings.endpoint
        try:
            url = urlsplit(given if "://" in given else f"//{given}")
            host, port = url.hostname, url.port
        except ValueError:
            host = None
        if not host or not re.fullmatch(r"[\w.:%-]+", host) or url.scheme not in ("", "http", "https"):
            raise UsageError("PRAMANA_ENDPOINT must look like http://localhost:4318 or https://collector:4317")
        if url.username is not None or url.query:
            raise UsageError("PRAMANA_ENDPOINT takes no credentials or query: put them in PRAMANA_HEADERS")
        grpc = _IS_GRPC.get(settings.protocol.lower()) if settings.protocol else str(port).endswith("4317")
        if grpc is None:
            raise UsageError(f"PRAMANA_PROTOCOL is {settings.protocol!r}: it must be grpc or http/protobuf")
        # Prompts cross a network in the clear only where the user wrote http://.
        tls = url.scheme == "https" if url.scheme else not is_loopback(host)
        usual = (443 if tls else 80) if url.scheme else 4317 if grpc else 4318
        path = url.path.rstrip("/").removesuffix(TRACES_PATH) + TRACES_PATH
        if settings.certificate and not settings.certificate.is_file():
            raise UsageError(f"PRAMANA_CERTIFICATE names {settings.certificate}, which is not a file")
        return cls(host, port or usual, path, grpc, tls, settings.certificate, _headers(settings.headers))

    def __str__(self) -> str:
        return address(self.host, self.port)


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


def _headers(text: str) -> dict[str, str]:
    headers = {}
    for place, pair in enumerate(filter(str.strip, text.split(",")), 1):
        found = _HEADER.fullmatch(pair)
        if not found or not (value := unquote(found[2]).strip()).isascii() or not value.isprintable():
            raise UsageError(f"item {place} of PRAMANA_HEADERS is not name=value, as in authorization=Bearer TOKEN")
        headers[found[1].lower()] = value
    return headers
