"""Deleting, erasing and pruning, on both stores."""

import os
import time
from pathlib import Path

import pytest

from pramana_exporter.otlp.spans import PART_SIZE, SpanWriter
from pramana_exporter.receiver.spans import read_spans
from pramana_exporter.spool import Spool, set_aside
from pramana_exporter.store import Filter, open_store
from pramana_exporter.store.erasure import erase
from pramana_exporter.store.removal import delete, old_traces, prune
from pramana_proto.chain import parse
from pramana_proto.v1.record_pb2 import Entry
from support.traces import TraceBuilder, refunds

DAY = 86_400 * 10**9
TABLES = ("traces", "segments", "labels", "conflicts", "parts", "tombstones", "comparisons", "compared")


@pytest.fixture
def store(location):
    with open_store(location, create=True) as opened:
        yield opened


def spans(entries):
    return list(SpanWriter("shop").spans(entries))


def receive(store, sent):
    store.receive(read_spans(SpanWriter("shop").request(sent))[0])


def everything(store, folder):
    """Every cell of the store, decompressed, and every byte of the files under a folder."""
    cells = [cell for table in TABLES for row in store.database.query(f"SELECT * FROM {table}") for cell in row]
    cells += [
        entry for (data,) in store.database.query("SELECT data FROM segments") for entry in store.packer.unpack(data)
    ]
    cells += [file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()]
    return b"".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells)


def tombstone(store, trace):
    return store.database.query("SELECT reason, records, head FROM tombstones WHERE trace_id = ?", (trace.id,))


@pytest.mark.parametrize("remove", [erase, delete])
def test_no_copy_is_left_and_none_comes_back(store, tmp_path, remove):
    secret, folder = os.urandom(20).hex(), tmp_path / "spool"
    trace = TraceBuilder().tool("lookup", {}, secret).tool("scan", {}, secret * (PART_SIZE // 30)).close(secret)
    other, sent = refunds(result="the other customer"), spans(trace.entries)
    receive(store, sent[:-2])  # without the last part of the split entry, and the end
    receive(store, [sent[2].replace(secret.encode(), secret.encode()[:-1] + b"~")])  # a conflict
    store.add(other.entries[:2])
    store.database.query("INSERT INTO compared VALUES ('c', 0, ?, ?, ?)", (trace.id, b"{}", secret.encode()))
    running = Spool(folder, remote=True)
    for entry in trace.entries + other.entries:
        running.append(entry)
    set_aside(folder, trace.entries)
    traces = [secret.encode()[:-1], *(Entry.FromString(entry).salt for entry in trace.entries)]
    assert all(mark in everything(store, tmp_path) for mark in traces)

    remove(store, [trace.id], folder)
    assert not any(mark in everything(store, tmp_path) for mark in traces)
    receive(store, sent)
    running.files[0].deliver(store.add)
    running.files[0].remove()
    assert not any(mark in everything(store, tmp_path) for mark in traces)
    assert list(store.entries(other.id)) == other.entries
    if remove is erase:
        assert (store.trace(trace.id).count, store.trace(trace.id).head) == (6, trace.chain.head)
        assert store.summary(trace.id).status == "incomplete"  # the conflict is still flagged
    else:
        assert store.summary(trace.id) is None


def test_an_erased_trace_verifies_and_stays_complete(store, tmp_path):
    store.add((trace := refunds(result="x" * PART_SIZE)).entries)
    erase(store, [trace.id], tmp_path)
    receive(store, spans(trace.entries))
    read = store.trace(trace.id)
    assert (read.status, store.summary(trace.id).status, read.head) == ("complete", "complete", trace.chain.head)
    assert (read.erased, read.input, [step.output for step in read.steps]) == (8, None, [None] * 3)
    assert [parse(entry)[1] for entry in store.entries(trace.id)] == [parse(entry)[1] for entry in trace.entries]
    assert tombstone(store, trace) == [("erased", 8, trace.chain.head)]
    delete(store, [trace.id], tmp_path)
    assert tombstone(store, trace) == [("deleted", 8, trace.chain.head)]


def test_prune_spares_baselines_and_traces_that_are_still_running(store, tmp_path):
    now = time.time_ns()
    old = [refunds(0, started=now - 40 * DAY) for _ in range(502)]
    running = TraceBuilder(started=now - 40 * DAY)
    running.time = now
    kept = [old[0], refunds(), running.tool("refund", {}, 1)]
    store.add(entry for trace in old + kept for entry in trace.entries)
    store.database.query("INSERT INTO baselines VALUES ('checkout', 1, 0, 0, ?)", (old[0].id,))
    ids, spared = old_traces(store, now - 30 * DAY)
    assert (len(ids), spared) == (501, 1)
    assert prune(store, [*ids, *(trace.id for trace in kept)], now - 30 * DAY, tmp_path) == sorted(ids)
    assert {summary.id for summary in store.find(Filter())} == {trace.id for trace in kept}
    assert tombstone(store, old[1]) == [("pruned", 2, old[1].chain.head)]
    assert store.database.query("SELECT COUNT(*) FROM segments") == [(3,)]


def test_the_commands(project, location, store):
    project.env["PRAMANA_STORE"] = location
    old, first, second = refunds(started=time.time_ns() - 40 * DAY), refunds(), refunds()
    linked = refunds(link=f"{first.id}:1")
    store.add(old.entries + first.entries + second.entries + linked.entries)
    assert "names no trace" in project.pramana("trace", "delete", second.id, "nothing", expect=2).stderr
    assert "in the future" in project.pramana("prune", "--before", "2999-01-01", expect=2).stderr
    assert project.pramana("prune", "--older-than", "30 Days", "--dry-run").stderr == "would prune 1 trace\n"
    assert len(store.find(Filter())) == 4
    assert project.pramana("prune", "--older-than", "30d").stderr == "pruned 1 trace\n"
    assert f"erased {linked.id}" in project.pramana("trace", "erase", first.id[:12].upper()).stderr
    assert project.pramana("trace", "delete", second.id).stderr == f"deleted {second.id}\n"
    assert {trace["id"]: trace["erased"] for trace in project.traces()} == {first.id: True, linked.id: True}


def test_erasing_a_run_reaches_the_trace_around_it_and_spares_its_neighbours(project):
    project.write(
        "agent.py",
        """
        import pramana
        @pramana.tool
        def connect(): pass
        @pramana.run
        def handle(ticket): return ticket.upper()
        if __name__ == "__main__":
            connect()
            for customer in ("first", "second"): handle(f"{customer} customer " * 100)
        """,
    )
    project.record()
    second, first, process = (trace["id"] for trace in project.traces())
    project.pramana("trace", "erase", first)
    stored = project.stored_bytes().lower()
    assert (b"first customer" in stored, b"second customer" in stored) == (False, True)
    assert (project.trace(process).status, project.trace(process).erased) == ("complete", 2)
    assert project.replay(second, "--entry", "agent:handle").verdicts == ["exact"]
    project.pramana("audit")
