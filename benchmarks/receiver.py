"""How many steps one receiver stores in a second, and what a fleet needs: python benchmarks/receiver.py

Requests are made beforehand, and four senders post them. The rate per CPU second counts the receiver alone.
PostgreSQL (with fsync on) and the Collector are measured where they are installed: see .ci/servers.
"""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice

from harness import scratch
from prose import passages

from pramana_exporter.otlp.endpoint import Endpoint
from pramana_exporter.otlp.over_grpc import GrpcTransport
from pramana_exporter.otlp.over_http import HttpTransport
from pramana_exporter.otlp.spans import SpanWriter
from support.pipeline import Collector, Receiver
from support.postgres import programs, running_postgres
from support.project import Project
from support.servers import ROOT, eventually
from support.traces import TraceBuilder

STEPS = 20_000
SENDERS = 4
FLEET = 100_000_000  # steps a day
PEAK = 3  # times the day's average

chance = random.Random(1)
text = passages(100)


def prose(size):
    return "".join(islice(text, size // 100))


def refund(trace):
    order = chance.randbytes(8).hex()
    result = {"order": order, "status": "refunded", "note": "The card will be credited within 5 days."}
    return trace.tool("refund", {"order": order, "amount": chance.randrange(500)}, result)


def tools(count):
    trace = TraceBuilder(name="handle")
    for _ in range(count):
        refund(trace)
    return trace


def conversation(count):
    """Model calls and tools in turn: a 2 KB system prompt, and 600 B more each turn."""
    trace, messages = TraceBuilder(name="handle"), [{"role": "system", "content": prose(2000)}]
    for _ in range(count // 2):
        messages.append({"role": "user", "content": prose(300)})
        answer = {"role": "assistant", "content": prose(300)}
        refund(trace.model({"model": "m-1", "messages": messages}, {"choices": [{"message": answer}]}))
        messages.append(answer)
    return trace


def requests(build, steps_per_trace):
    """For each sender, requests of about 1 MB as a shipper makes them; and the CPU time that takes for a step."""
    writer, queues, cpu = SpanWriter("benchmark"), [], 0.0
    for _ in range(SENDERS):
        traces = [build(steps_per_trace).close() for _ in range(STEPS // SENDERS // steps_per_trace)]
        started = time.process_time()
        entries = [entry for trace in traces for entry in trace.entries]
        queues.append([writer.request(spans) for spans in writer.in_requests(entries)])
        cpu += time.process_time() - started
    return queues, cpu / STEPS


def run(load, protocol, *, postgres=False, collector=False):
    queues, encoding = load
    with ExitStack() as stack:
        project, servers = Project(stack.enter_context(scratch())), {}
        if postgres:
            servers["postgres"] = stack.enter_context(running_postgres(fsync=True))
        location = servers["postgres"].url() if postgres else project.path / "store"
        front = receiver = servers["receiver"] = stack.enter_context(Receiver(project, location))
        if collector:
            front = servers["collector"] = stack.enter_context(Collector(project, "with-backend.yaml", front, front))
        endpoint, store = Endpoint.of(front.settings(protocol, project.path)), stack.enter_context(receiver.store())

        def send(queue):
            with closing(GrpcTransport(endpoint) if endpoint.grpc else HttpTransport(endpoint)) as transport:
                for request in queue:
                    transport.send(request)

        before, started = {name: server.cpu_seconds() for name, server in servers.items()}, time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(send, queues))
        eventually(
            lambda: store.database.query("SELECT SUM(steps) FROM traces WHERE status = 'complete'") == [(STEPS,)]
        )
        wall = time.perf_counter() - started
        cpu = {name: (server.cpu_seconds() - before[name]) / STEPS for name, server in servers.items()}
        if postgres:
            query = "SELECT SUM(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        else:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return {
            "steps_per_second": round(STEPS / wall),
            "steps_per_cpu_second": round(1 / cpu["receiver"]),
            "peak_mb": round(receiver.peak_megabytes()),
            "cpu_us_per_step": {name: round(seconds * 1e6) for name, seconds in (cpu | {"sender": encoding}).items()},
            "stored_bytes_per_step": round(store.database.query(query)[0][0] / STEPS),
            "sent_bytes_per_step": sum(len(request) for queue in queues for request in queue) // STEPS,
        }


def fleet(measured):
    """What 100 million steps a day need, if each costs what one of these did."""
    peak = FLEET / 86_400 * PEAK
    return {
        "peak_steps_per_second": round(peak),
        "peak_cores": {name: round(peak * cost / 1e6, 2) for name, cost in measured["cpu_us_per_step"].items()},
        "peak_megabits_per_second": round(peak * measured["sent_bytes_per_step"] * 8 / 1e6),
        "stored_gb_per_day": round(FLEET * measured["stored_bytes_per_step"] / 1e9),
        "queue_gb_per_hour_of_outage": round(FLEET / 24 * measured["sent_bytes_per_step"] / 1e9),
    }


def measure():
    figures = {}
    for count, protocols in ((1, ["grpc"]), (10, ["grpc", "http/protobuf"]), (1000, ["grpc"])):
        load = requests(tools, count)
        for protocol in protocols:
            figures[f"SQLite, {protocol}, traces of {count} tool steps"] = run(load, protocol)
            if programs():
                figures[f"PostgreSQL, {protocol}, traces of {count} tool steps"] = run(load, protocol, postgres=True)
    if programs() and (ROOT / ".tools" / "otelcol").exists():
        whole = run(requests(conversation, 10), "grpc", postgres=True, collector=True)
        figures |= {"Collector and PostgreSQL, conversations of 10 steps": whole, "fleet": fleet(whole)}
    return figures


if __name__ == "__main__":
    for case, found in measure().items():
        print(f"{case}: {json.dumps(found)}")
