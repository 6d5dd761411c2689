"""An agent, the real Collector with the shipped configurations, the receiver, PostgreSQL and Jaeger."""

import json
import signal
from contextlib import closing

import pytest

from pramana_exporter.destination import open_destination
from pramana_exporter.otlp.transport import RefusedError
from pramana_proto.errors import UnavailableError
from support.pipeline import TOKEN, Collector, Jaeger, Receiver, among_neighbours, get, make_certificate
from support.servers import eventually
from support.traces import TraceBuilder, refunds

AGENT = """
import os, random
import httpx2
import pramana
from opentelemetry import trace

@pramana.tool
def scan(order):
    return "private-result " + random.randbytes(5_000_000).hex()

@pramana.tool
def refund(order):
    raise ValueError("private-exception")

with trace.get_tracer("shop").start_as_current_span("ticket"), pramana.agent("billing"):
    body = {"model": "m-1", "messages": [{"role": "user", "content": "private-prompt"}]}
    reply = httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).json()
    print(reply["choices"][0]["message"]["content"], len(scan("private-argument")))
    try:
        refund("private-argument")
    except ValueError:
        pass
"""
EDITING = """
processors:
  filter/faulty:
    trace_conditions: ['span.name == "end drop"', 'span.name == "close unclosed"']
  transform/faulty:
    trace_statements:
      - set(span.attributes["deployment"], "eu-1")
      - set(span.attributes["gen_ai.tool.name"], "x") where span.name == "start describe"
      - set(span.attributes["pramana.entry"], 0x00) where span.name == "end entry"
      - set(span.attributes["pramana.outcome"], "raised") where span.name == "close closing"
service:
  pipelines:
    traces:
      processors: [filter/faulty, transform/faulty]
"""


@pytest.fixture
def receiver(project, postgres_url):
    project.env["PRAMANA_STORE"] = postgres_url
    with Receiver(project, postgres_url) as running:
        yield running


def record(project, collector, protocol):
    """With the stock OpenTelemetry distro, whose own spans go to the same Collector."""
    otel = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url(protocol), "OTEL_EXPORTER_OTLP_PROTOCOL": protocol}
    env = among_neighbours(project) | otel | {"OTEL_TRACES_EXPORTER": "otlp"} | collector.sending(protocol)
    done = project.record(env=env | {"PRAMANA_STORE": None})
    assert done.stderr == ""
    return done


def test_minimal_configuration_over_http(project, model, receiver):
    project.write("agent.py", AGENT)
    with Collector(project, "minimal.yaml", receiver) as collector:
        record(project, collector, "http/protobuf")
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 3)]
    assert project.replay().verdicts == ["exact"]


def test_beside_a_backend_over_grpc(project, model, receiver):
    project.write("agent.py", AGENT)
    model.replies("private-reply")
    with Jaeger(project) as jaeger, Collector(project, "with-backend.yaml", receiver, jaeger) as collector:
        record(project, collector, "grpc")
        [stored] = eventually(lambda: [one for one in receiver.summaries() if one.status == "complete"])
        spans = jaeger.spans(stored.otel_trace_id, 6)
    names = {span["spanID"]: span["operationName"] for span in spans}
    assert {names[span["spanID"]]: [names[up["spanID"]] for up in span["references"]] for span in spans} == {
        "ticket": [],
        "invoke_workflow agent.py": ["ticket"],
        "invoke_agent billing": ["invoke_workflow agent.py"],
        "chat m-1": ["invoke_agent billing"],
        "execute_tool scan": ["invoke_agent billing"],
        "execute_tool refund": ["invoke_agent billing"],
    }
    assert len(spans) == 6 and "private" not in json.dumps(spans)
    tags = {span["operationName"]: {tag["key"]: tag["value"] for tag in span["tags"]} for span in spans}
    assert tags["invoke_workflow agent.py"]["pramana.head"] == stored.head.hex()
    assert tags["execute_tool refund"]["error.type"] == "ValueError"
    replayed = project.replay(stored.otel_trace_id)
    assert (replayed.verdicts, replayed.stdout) == (["exact"], "private-reply 10000015\n")


def test_a_collector_that_drops_or_edits_a_span_gives_incomplete(project, receiver):
    names = ("untouched", "drop", "describe", "entry", "closing", "unclosed")
    traces = {name: TraceBuilder().tool(name, {}, 1) for name in names}
    with (
        Collector(project, "minimal.yaml", receiver, extra=EDITING) as collector,
        closing(open_destination(collector.settings("grpc", project.path))) as destination,
    ):
        for name, trace in traces.items():
            destination.add(trace.add("close", name=name, outcome="returned").entries)
    statuses = {name: set(receiver.status(trace.id)) for name, trace in traces.items()}
    assert statuses == {name: {"incomplete"} for name in traces} | {"untouched": {"complete"}}


def send(collector, project, entries, protocol="grpc"):
    with closing(open_destination(collector.settings(protocol, project.path))) as destination:
        destination.add(entries)


def test_a_queue_keeps_what_it_acknowledged_while_its_token_is_stale(project, receiver):
    def refusals():
        metrics = get(f"{receiver.url()}/metrics", headers={"authorization": f"Bearer {TOKEN}"}).text
        return int(metrics.partition('code="401"} ')[2].partition("\n")[0] or 0)

    trace, unclosed = refunds(), TraceBuilder().add("close", name="unclosed")
    with Collector(project, "with-backend.yaml", receiver, receiver, token="stale") as collector:
        send(collector, project, trace.entries)
        eventually(refusals)
        collector.stop(signal.SIGTERM)
    assert receiver.summaries() == []
    dropping = EDITING.replace("    traces:", "    traces/decisions:").replace(
        "[filter/", "[filter/only_decisions, filter/"
    )
    with Collector(project, "with-backend.yaml", receiver, receiver, extra=dropping) as collector:
        eventually(lambda: receiver.status(trace.id) == ("complete", "complete"), patience=30)
        send(collector, project, unclosed.entries)
        eventually(lambda: receiver.status(unclosed.id) == ("incomplete", "incomplete"), patience=30)


@pytest.mark.parametrize("config", ["minimal.yaml", "with-backend.yaml"])
def test_a_receiver_with_a_private_certificate(project, config):
    make_certificate(project.path)
    project.env["PRAMANA_CERTIFICATE"] = "tls.crt"
    with Receiver(project, project.path / "store", "--tls-cert", "tls.crt", "--tls-key", "tls.key") as receiver:
        receiver.scheme = "https"
        with Collector(project, config, receiver, receiver) as collector:
            send(collector, project, (trace := refunds()).entries)
            eventually(lambda: receiver.status(trace.id) == ("complete", "complete"))


def test_without_a_queue_a_stale_token_leaves_the_spans_with_the_agent(project, receiver):
    with Collector(project, "minimal.yaml", receiver, token="stale") as collector:
        for protocol in ("grpc", "http/protobuf"):
            with pytest.raises(UnavailableError) as raised:
                send(collector, project, refunds().entries, protocol)
            assert not isinstance(raised.value, RefusedError)  # so the shipper tries again by itself
