"""How many tool steps one receiver stores in a second, and in how much memory: python benchmarks/receiver.py

Requests are made beforehand, and four senders post them. The rate per CPU second counts the receiver alone;
PostgreSQL's own CPU time is given beside it.
"""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from pramana_exporter.otlp.destination import REQUEST_SIZE
from pramana_exporter.otlp.endpoint import Endpoint
from pramana_exporter.otlp.over_grpc import GrpcTransport
from pramana_exporter.otlp.over_http import HttpTransport
from pramana_exporter.otlp.spans import SpanWriter
from support.pipeline import PROTOCOLS, Receiver
from support.postgres import programs, running_postgres
from support.project import Project
from support.traces import TraceBuilder

STEPS = 20_000
SENDERS = 4


def requests(steps_per_trace):
    """For each sender, requests of about 1 MB, as an agent's shipper makes them."""
    writer, queues = SpanWriter("benchmark"), []
    for _ in range(SENDERS):
        spans = []
        for _ in range(STEPS // SENDERS // steps_per_trace):
            trace = TraceBuilder(name="handle")
            for number in range(steps_per_trace):
                order = os.urandom(8).hex()
                result = {"order": order, "status": "refunded", "note": "The card will be credited within 5 days."}
                trace.tool("refund", {"order": order, "amount": number}, result)
            spans += [span for entry in trace.close().entries for span in writer.spans(entry)]
        count = REQUEST_SIZE * len(spans) // sum(map(len, spans))
        queues.append([writer.request(spans[at : at + count]) for at in range(0, len(spans), count)])
    return queues


def run(project, location, protocol, queues, postgres=None):
    with Receiver(project, location) as receiver:
        endpoint = Endpoint.of(receiver.settings(protocol, project.path))

        def send(queue):
            with closing(GrpcTransport(endpoint) if endpoint.grpc else HttpTransport(endpoint)) as transport:
                for request in queue:
                    transport.send(request)

        database = postgres.cpu_seconds if postgres else float
        before, database_before, started = receiver.cpu_seconds(), database(), time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(send, queues))
        wall, cpu = time.perf_counter() - started, receiver.cpu_seconds() - before
        database_cpu, megabytes = database() - database_before, receiver.peak_megabytes()
        assert sum(one.steps for one in receiver.summaries() if one.status == "complete") == STEPS
    with receiver.store() as store:
        if postgres:
            query = "SELECT SUM(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        else:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        [(size,)] = store.database.query(query)
    return {
        "steps_per_second": round(STEPS / wall),
        "steps_per_cpu_second": round(STEPS / cpu),
        "database_cpu_us_per_step": round(database_cpu / STEPS * 1e6),
        "peak_mb": round(megabytes),
        "stored_bytes_per_step": round(size / STEPS),
        "sent_bytes_per_step": sum(len(request) for queue in queues for request in queue) // STEPS,
    }


def measure(trace_sizes=(1, 10, 1000)):
    figures = {}
    for steps_per_trace in trace_sizes:
        queues = requests(steps_per_trace)
        for protocol in PROTOCOLS:
            case = f"{protocol}, {steps_per_trace} steps a trace"
            with tempfile.TemporaryDirectory() as folder:
                project = Project(Path(folder))
                figures[f"SQLite, {case}"] = run(project, project.path / "store", protocol, queues)
                if programs():
                    with running_postgres(fsync=True) as postgres:
                        figures[f"PostgreSQL, {case}"] = run(project, postgres.url(), protocol, queues, postgres)
    return figures


if __name__ == "__main__":
    for name, figures in measure(*([list(map(int, sys.argv[1:]))] if sys.argv[1:] else [])).items():
        print(f"{name}: {json.dumps(figures)}")
