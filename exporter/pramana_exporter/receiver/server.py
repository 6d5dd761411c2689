"""Runs the receiver until a signal, then finishes the requests that it has begun."""

import gc
import os
import re
import signal
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import grpc
import uvicorn

from pramana_exporter.otlp.endpoint import address, is_loopback
from pramana_exporter.receiver.ingest import Ingest
from pramana_exporter.receiver.over_grpc import grpc_server
from pramana_exporter.receiver.over_http import http_app
from pramana_proto.errors import UsageError

DRAIN_SECONDS = 20


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """HOST:PORT. Without a host it is loopback."""
        found = re.fullmatch(r"(?:\w+://)?(?:(\[[\w:.%]+\]|[\w.-]*):)?(\d{1,5})/?", text.strip().lower(), re.ASCII)
        if not found or int(found[2]) > 0xFFFF:
            raise UsageError(f"{text!r} is not an address: write it like 127.0.0.1:4317 or [::]:4317")
        return cls((found[1] or "127.0.0.1").strip("[]"), int(found[2]))

    def __str__(self) -> str:
        return address(*self)


class Tls(NamedTuple):
    certificate: Path
    key: Path


@dataclass(frozen=True, slots=True)
class Options:
    store: Path | str
    grpc: Address | None
    http: Address | None
    token: str = field(default="", repr=False)
    tls: Tls | None = None
    key_set: bytes | None = None


def serve(options: Options, log: Callable[[str], None]) -> None:
    _check(options)
    stops: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: stops.put(number))
    with closing(Ingest(options.store, options.token, log)) as ingest, ExitStack() as services:
        places, drains = [], []
        for name, where, service in (("gRPC", options.grpc, _grpc), ("HTTP", options.http, _http)):
            if where:
                port, drain = services.enter_context(service(ingest, where, options))
                places.append(f"OTLP/{name} on {address(where.host, port)}")
                drains.append(drain)
        # A request makes many objects and no cycles, and collecting after every 700 takes a twentieth of the time.
        gc.freeze()
        gc.set_threshold(50_000)
        log(f"receiving {' and '.join(places)}")
        stops.get()
        for drain in drains:
            drain()
        log("finishing the requests under way")


def _check(options: Options) -> None:
    for where in (options.grpc, options.http):
        if where and not is_loopback(where.host) and not options.token:
            raise UsageError(
                f"other machines can reach {where}, so it needs a token: set PRAMANA_TOKEN or --token-file"
            )
    if not re.fullmatch("[!-~]*", options.token):
        raise UsageError("the token must be one word of ASCII, as it travels in a header")
    if options.key_set and not options.http:
        raise UsageError("--keys are served over HTTP: give --http too")
    if options.tls:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*options.tls, password="")
        except ssl.SSLError as error:
            raise UsageError(
                "--tls-cert and --tls-key must be a certificate and its unencrypted key, in PEM"
            ) from error


def _listener(where: Address) -> socket.socket:
    try:
        return socket.create_server(where, family=socket.AF_INET6 if ":" in where.host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise UsageError(f"cannot listen on {where}: {cause}") from error


@contextmanager
def _grpc(ingest: Ingest, where: Address, options: Options) -> Iterator[tuple[int, Callable[[], object]]]:
    _listener(where).close()  # gRPC's own error does not say why it failed
    server = grpc_server(ingest)
    if options.tls:
        pair = options.tls.key.read_bytes(), options.tls.certificate.read_bytes()
        port = server.add_secure_port(str(where), grpc.ssl_server_credentials([pair]))
    else:
        port = server.add_insecure_port(str(where))
    server.start()
    try:
        yield port, lambda: server.stop(DRAIN_SECONDS)
    finally:
        server.stop(DRAIN_SECONDS).wait()


@contextmanager
def _http(ingest: Ingest, where: Address, options: Options) -> Iterator[tuple[int, Callable[[], object]]]:
    certificate, key = options.tls or (None, None)
    config = uvicorn.Config(
        http_app(ingest, options.key_set),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        lifespan="off",
        ws="none",
        log_level="error",
        timeout_keep_alive=120,  # longer than a Collector's, so that the sender is the one to hang up
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server, listener = uvicorn.Server(config), _listener(where)
    # Accepted sockets inherit this. Without it a small answer waits some 40 ms for the sender's delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()

    def drain() -> None:
        server.should_exit = True

    try:
        yield listener.getsockname()[1], drain
    finally:
        drain()
        thread.join()
