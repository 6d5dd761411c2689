"""`pramana serve`, as senders meet it."""

import base64
import gzip
import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from pramana_exporter.destination import open_destination
from pramana_exporter.otlp.spans import SpanWriter
from pramana_exporter.receiver.server import Address
from pramana_proto.errors import UnavailableError
from pramana_proto.limits import MIB
from support.pipeline import PROTOCOLS, TOKEN, Receiver, get, make_certificate, request
from support.project import Project
from support.servers import eventually, free_port, listening
from support.traces import refunds

COMPLETE = ("complete", "complete")
BEARER = {"authorization": f"Bearer {TOKEN}"}
PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json; charset=utf-8"}
GZIP = {"content-encoding": "gzip"}
PEM = serialization.Encoding.PEM


def as_protobuf(trace):
    writer = SpanWriter("shop")
    return writer.request(writer.spans(trace.entries))


def as_json(trace):
    tree = json_format.MessageToDict(
        ExportTraceServiceRequest.FromString(as_protobuf(trace)), use_integers_for_enums=True
    )
    for span in tree["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span |= {key: base64.b64decode(span[key]).hex().upper() for key in ("traceId", "spanId")} | {"newField": 1}
    return json.dumps(tree).encode()


def post(receiver, body, headers):
    return request("POST", f"{receiver.url()}/v1/traces", content=body, headers=headers)


def call(receiver, body, headers=BEARER, **options):
    with grpc.insecure_channel(f"127.0.0.1:{receiver.ports[0]}", [("grpc.enable_http_proxy", 0)]) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        try:
            export(body, 60, tuple(headers.items()), **options)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("receiver"))
    with Receiver(project, project.path / "store") as running:
        yield running
        assert "Traceback" not in running.output()


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(("encode", "form"), [(as_protobuf, PROTOBUF), (as_json, JSON)])
def test_http_answers_in_the_requests_form_after_the_commit(receiver, encode, form, compress):
    body = encode(trace := refunds())
    answer = post(receiver, gzip.compress(body) if compress else body, BEARER | form | (GZIP if compress else {}))
    assert (answer.status_code, answer.content) == (200, b"{}" if form is JSON else b"")
    assert form["content-type"].startswith(answer.headers["content-type"])
    assert receiver.status(trace.id) == COMPLETE


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_grpc_answers_after_the_commit(receiver, compression):
    assert call(receiver, as_protobuf(trace := refunds()), compression=compression) == "OK"
    assert receiver.status(trace.id) == COMPLETE


def test_other_spans_and_empty_requests_are_ignored(receiver):
    before = receiver.summaries()
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "GET /", "kind": 2, "startTimeUnixNano": 1}
    for tree in ({}, {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}):
        assert post(receiver, json.dumps(tree).encode(), BEARER | JSON).json() == {}
    assert (post(receiver, b"", BEARER | PROTOBUF).status_code, call(receiver, b"")) == (200, "OK")
    assert receiver.summaries() == before
    assert (
        'pramana_receiver_spans_total{outcome="ignored"} 1\n' in get(f"{receiver.url()}/metrics", headers=BEARER).text
    )


def test_an_altered_span_is_a_partial_success(receiver):
    trace = refunds(1)
    answer = post(receiver, as_protobuf(trace).replace(b"refunded", b"declined"), BEARER | PROTOBUF)
    assert (
        answer.status_code,
        ExportTraceServiceResponse.FromString(answer.content).partial_success.rejected_spans,
    ) == (200, 1)
    assert receiver.status(trace.id) == ("incomplete", "incomplete")


def test_bad_requests_are_refused_and_store_nothing(receiver):
    good = as_protobuf(trace := refunds())
    large = good + b"\x7a\x80\x80\x80\x10" + bytes(32 * MIB)  # well formed: an unknown field of 32 MiB
    inflating = gzip.compress(large, 1) + gzip.compress(bytes(16 * MIB)) * 64
    cases = [
        (401, good, PROTOBUF),
        (401, good, PROTOBUF | {"authorization": "Bearer wrong"}),
        (415, good, BEARER | {"content-type": "text/plain"}),
        (415, good, BEARER | PROTOBUF | {"content-encoding": "br"}),
        (400, good[:-9], BEARER | PROTOBUF),
        (400, good, BEARER | PROTOBUF | GZIP),
        (400, gzip.compress(good)[:-9], BEARER | PROTOBUF | GZIP),
        *((400, text, BEARER | JSON) for text in (good, b"[]", b"[" * 100_000, b'{"resourceSpans": [7]}')),
        (400, as_json(trace).replace(b'"traceId": "', b'"traceId": "zz'), BEARER | JSON),
        (413, large, BEARER | PROTOBUF),
        (413, iter([large]), BEARER | PROTOBUF),
        (413, inflating, BEARER | PROTOBUF | GZIP),
    ]
    assert [post(receiver, body, headers).status_code for _, body, headers in cases] == [case[0] for case in cases]
    assert "32 MiB" in post(receiver, inflating, BEARER | JSON | GZIP).json()["message"]
    assert get(f"{receiver.url()}/v1/traces").status_code == 405
    assert get(f"{receiver.url()}/metrics").status_code == 401
    assert call(receiver, good, {}) == call(receiver, good, {"authorization": "Bearer wrong"}) == "UNAUTHENTICATED"
    assert call(receiver, good[:-9]) == "INVALID_ARGUMENT"
    assert call(receiver, large) == "RESOURCE_EXHAUSTED"
    assert call(receiver, large + bytes(200 * MIB), compression=grpc.Compression.Gzip) == "RESOURCE_EXHAUSTED"
    assert receiver.status(trace.id) is None
    assert receiver.peak_megabytes() < 200


def test_a_sender_with_a_queue_is_told_to_keep_what_an_operator_can_still_get_through(receiver):
    good, queued = as_protobuf(trace := refunds()), {"pramana-queued": "true"}
    answer = post(receiver, good, PROTOBUF | queued | {"authorization": "Bearer wrong"})
    assert (answer.status_code, answer.headers["retry-after"], b"token" in answer.content) == (503, "1", True)
    assert request("POST", f"{receiver.url()}/otlp", content=good, headers=BEARER | queued).status_code == 503
    assert call(receiver, good, queued) == "UNAVAILABLE"
    assert post(receiver, good[:-9], BEARER | PROTOBUF | queued).status_code == 400  # it would block the queue
    assert receiver.status(trace.id) is None


def test_sigterm_finishes_the_requests_under_way(project):
    with Receiver(project, project.path / "store", token=None) as receiver, ThreadPoolExecutor() as senders:
        assert post(receiver, b"{}", JSON | {"origin": "https://example.com"}).status_code == 403
        traces = [refunds(), refunds()]
        with receiver.store() as store, store.database.transaction():  # the receiver has to wait for this writer
            over_grpc = senders.submit(call, receiver, as_protobuf(traces[0]))
            over_http = senders.submit(post, receiver, as_protobuf(traces[1]), PROTOBUF)
            eventually(lambda: "pramana_receiver_requests_under_way 2\n" in get(f"{receiver.url()}/metrics").text)
            receiver.process.send_signal(signal.SIGTERM)
            eventually(lambda: not any(map(listening, receiver.ports)))
            assert not over_grpc.done() and not over_http.done()
        assert (over_grpc.result(), over_http.result().status_code, receiver.process.wait(60)) == ("OK", 200, 0)
        assert [receiver.status(trace.id) for trace in traces] == [COMPLETE] * 2


def test_a_dead_database_gives_answers_that_senders_retry(project, postgres, postgres_url):
    body = as_protobuf(trace := refunds())
    with Receiver(project, postgres_url) as receiver:
        assert get(f"{receiver.url()}/healthz").status_code == 200
        postgres.stop(signal.SIGINT)
        try:
            answer = post(receiver, body, BEARER | PROTOBUF)
            assert (answer.status_code, answer.headers["retry-after"], call(receiver, body)) == (
                503,
                "1",
                "UNAVAILABLE",
            )
            assert get(f"{receiver.url()}/healthz").status_code == 503
        finally:
            postgres.start()
        assert (call(receiver, body), get(f"{receiver.url()}/healthz").status_code) == ("OK", 200)
        assert receiver.status(trace.id) == COMPLETE


def test_tls_a_token_file_and_published_keys(project):
    make_certificate(project.path)
    (project.path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    key = ed25519.Ed25519PrivateKey.generate().public_key()
    (project.path / "audit.pub").write_bytes(key.public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo))
    options = ["--tls-cert", "tls.crt", "--tls-key", "tls.key", "--token-file", "token", "--keys", "audit.pub"]
    with Receiver(project, project.path / "store", *options, token=None) as receiver:
        receiver.scheme = "https"

        def send(protocol, **changes):
            with closing(open_destination(receiver.settings(protocol, project.path, **changes))) as destination:
                destination.add((trace := refunds()).entries)
            return receiver.status(trace.id)

        for protocol in PROTOCOLS:
            assert send(protocol, certificate=project.path / "tls.crt") == COMPLETE
            with pytest.raises(UnavailableError, match=r"(?i)certificate|handshake"):
                send(protocol)
            with pytest.raises(UnavailableError, match="check PRAMANA_HEADERS"):
                send(protocol, certificate=project.path / "tls.crt", headers="")
        [published] = get(f"{receiver.url()}/.well-known/pramana-keys.json").json()["keys"]
        assert base64.urlsafe_b64decode(published["x"] + "=") == key.public_bytes_raw()


def test_mistakes_at_start_up_are_named(project):
    def said(*arguments, **options):
        done = project.pramana("serve", *arguments, **{"expect": 2} | options)
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    assert "needs a token" in said("--http", f"0.0.0.0:{free_port()}")
    assert "not an address" in said("--grpc", "localhost")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in said("--grpc", f"127.0.0.1:{taken.getsockname()[1]}")
    refusal = said("--http", ":0", env={"PRAMANA_STORE": f"postgresql://u:hunter2@127.0.0.1:{free_port()}/x"}, expect=1)
    assert "refused" in refusal and "hunter2" not in refusal


@pytest.mark.parametrize("typed", ["4318", ":4318", " 127.0.0.1:4318 ", "HTTP://127.0.0.1:4318/"])
def test_an_address_without_a_host_is_loopback(typed):
    assert Address.parse(typed) == ("127.0.0.1", 4318)
