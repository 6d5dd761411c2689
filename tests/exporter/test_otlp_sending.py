"""Decisions leave the spool only once the endpoint has taken them, whatever it answers."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from pramana_exporter.destination import open_destination
from pramana_exporter.otlp.endpoint import GRPC_SERVICE, Endpoint
from pramana_exporter.otlp.transport import BusyError
from pramana_exporter.receiver.spans import read_spans
from pramana_exporter.settings import Settings
from pramana_exporter.spool import Spool, backlog
from pramana_proto.errors import UnavailableError, UsageError
from support.model import Raw
from support.traces import refunds

TAKEN = Raw(b"", content_type="application/x-protobuf")
REJECTED = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "over quota"})


def settings(endpoint, **given):
    return Settings(Path("store"), Path("spool"), endpoint, **given)


@pytest.mark.parametrize(
    ("typed", "protocol", "meant"),
    [
        ("http://collector:4318", "", ("collector:4318", "/v1/traces", False, False)),
        ("HTTP://Collector:4318/v1/traces/", "", ("collector:4318", "/v1/traces", False, False)),
        ("https://collector/otlp", "HTTP/protobuf", ("collector:443", "/otlp/v1/traces", False, True)),
        ("http://collector:4317", "", ("collector:4317", "/v1/traces", True, False)),
        ("collector", "GRPC", ("collector:4317", "/v1/traces", True, True)),
        ("localhost:14317", "", ("localhost:14317", "/v1/traces", True, False)),
        ("[::1]:4318", "", ("[::1]:4318", "/v1/traces", False, False)),
    ],
)
def test_endpoints_as_people_type_them(typed, protocol, meant):
    endpoint = Endpoint.of(settings(typed, protocol=protocol))
    assert (str(endpoint), endpoint.path, endpoint.grpc, endpoint.tls) == meant


def test_headers_as_people_type_them():
    endpoint = Endpoint.of(settings("localhost", headers="Authorization: Bearer a=b== , X-Team=a%20b,"))
    assert endpoint.headers == {"authorization": "Bearer a=b==", "x-team": "a b"}


@pytest.mark.parametrize(
    "bad",
    [
        settings("ftp://localhost"),
        settings("localhost:hunter2"),
        settings("http://user:hunter2@localhost"),
        settings("localhost", protocol="http/json"),
        settings("localhost", headers="hunter2"),
        settings("localhost", headers="a=hunter2%0d%0ab: c"),
        settings("localhost", certificate=Path("nowhere.pem")),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_quoted(bad):
    with pytest.raises(UsageError, match="PRAMANA_") as raised:
        Endpoint.of(bad)
    assert "hunter2" not in str(raised.value)


def test_requests_are_small_and_shrink_for_a_stricter_proxy(model, tmp_path):
    model.script = lambda seen: Raw(b"", 413) if len(seen.body) > 300_000 else TAKEN
    with closing(open_destination(settings(model.url))) as destination:
        destination.add(refunds(1, "x" * 3_000_000).entries)
    assert 300_000 < max(len(seen.body) for seen in model.requests) < 1 << 20
    assert sum(read_spans(seen.body)[1].accepted for seen in model.requests if len(seen.body) <= 300_000) == 16


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (Raw(b"", 500), UnavailableError),
        (Raw(b"", 307, headers={"location": "/elsewhere"}), UnavailableError),
        (Raw(b"<html>welcome</html>", content_type="text/html"), UnavailableError),
        (Raw(b"", 429, headers={"retry-after": "7"}), BusyError),
    ],
)
def test_only_an_otlp_success_counts_as_delivered(model, answer, error):
    model.replies(answer)
    with closing(open_destination(settings(model.url))) as destination, pytest.raises(error):
        destination.add(refunds().entries)


def test_grpc_requests_shrink_for_a_stricter_server_and_log_nothing(caplog):
    caplog.set_level(logging.DEBUG, "hpack")
    taken = []

    def export(request, context):
        taken.append(read_spans(request)[1].accepted)
        return b""

    handler = grpc.method_handlers_generic_handler(
        GRPC_SERVICE, {"Export": grpc.unary_unary_rpc_method_handler(export)}
    )
    server = grpc.server(ThreadPoolExecutor(1), [handler], options=[("grpc.max_receive_message_length", 300_000)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        with closing(open_destination(settings(f"127.0.0.1:{port}", protocol="grpc"))) as destination:
            destination.add(refunds(1, "x" * 3_000_000).entries)
    finally:
        server.stop(0).wait()
    assert (sum(taken), caplog.messages) == (16, [])


def test_grpc_to_an_http_port_is_no_delivery(model):
    with (
        closing(open_destination(settings(model.url, protocol="grpc"))) as destination,
        pytest.raises(UnavailableError),
    ):
        destination.add(refunds().entries)


def test_refused_spans_are_kept_until_a_flush_gets_them_through(project, model):
    spool = Spool(project.path / ".pramana" / "spool", remote=True)
    for entry in refunds().entries:
        spool.append(entry)
    spool.files[0].close()
    project.env["PRAMANA_ENDPOINT"] = model.url
    model.replies(Raw(b"", 503), Raw(REJECTED.SerializeToString(), content_type=TAKEN.content_type), TAKEN)
    assert "HTTP 503" in project.pramana("flush", expect=1).stderr
    assert "'over quota'. 8 records are kept" in project.pramana("flush", expect=1).stderr
    assert project.pramana("flush").stderr == "delivered 8 records to PRAMANA_ENDPOINT\n"
    assert [read_spans(seen.body)[1].accepted for seen in model.requests] == [8, 8, 8]
    assert backlog(spool.folder) == backlog(spool.folder / "refused") == 0
