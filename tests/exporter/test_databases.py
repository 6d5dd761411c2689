"""What both databases promise: a version, whole transactions, and many writers."""

import pickle
import random
from pathlib import Path

import pytest

from pramana_exporter.store import Filter, open_store
from pramana_proto.errors import FormatTooNewError, UnavailableError, UsageError
from support.traces import refunds

WRITER = """
import pickle, sys
from pramana_exporter.settings import Settings
from pramana_exporter.store import open_store

with open(sys.argv[1], "rb") as file, open_store(Settings.from_environment().store, create=True) as store:
    for batch in pickle.load(file):
        store.add(batch)
"""


def test_many_processes_create_and_fill_one_store(project, location):
    traces = [refunds(8) for _ in range(30)]
    entries = [entry for trace in traces for entry in trace.entries] * 2
    random.Random(1).shuffle(entries)
    project.write("writer.py", WRITER)
    for n in range(6):
        (project.path / str(n)).write_bytes(pickle.dumps([entries[n::6][at::12] for at in range(12)]))
    writers = [project.start("python", "writer.py", n, env={"PRAMANA_STORE": location}) for n in range(6)]
    assert [writer.wait() for writer in writers] == [0] * 6
    with open_store(location) as store:
        assert [(one.status, one.steps) for one in store.find(Filter())] == [("complete", 8)] * 30
        assert all(list(store.entries(trace.id)) == trace.entries for trace in traces)


def test_a_newer_schema_is_refused(project, location):
    with open_store(location, create=True) as store:
        local = isinstance(location, Path)
        store.database.query("PRAGMA user_version = 99" if local else "UPDATE schema_version SET version = 99")
    with pytest.raises(FormatTooNewError, match=r"schema version 99.*upgrade"):
        open_store(location, create=True)
    project.pramana("trace", "list", env={"PRAMANA_STORE": location}, expect=6)


def test_reading_makes_no_store(location):
    with open_store(location) as reader:
        reader.add(refunds().entries)
    with open_store(location) as reader:
        assert reader.find(Filter()) == []


def test_a_failed_transaction_leaves_nothing(location):
    with open_store(location, create=True) as store:
        with pytest.raises(UnavailableError), store.database.transaction():
            store.add(refunds().entries)
            store.database.query("SELECT * FROM nowhere")
        assert store.find(Filter()) == []


def test_a_rotted_row_does_not_hold_up_other_traces(location):
    rotted, other = refunds(), refunds()
    with open_store(location, create=True) as store:
        store.add(rotted.entries[:3])
        store.database.query("UPDATE segments SET data = ?", (b"rot",))
        store.add(rotted.entries + other.entries)
        assert [store.summary(trace.id).status for trace in (rotted, other)] == ["incomplete", "complete"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:hun%ter2@127.0.0.1/x",
        "postgres://u:p@hunter2@127.0.0.1/x",
        "postgres://u:hunter2/x@127.0.0.1/x",
        "mysql://u:hunter2@127.0.0.1/x",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(UsageError, match="PRAMANA_STORE") as raised:
        open_store(url)
    assert "ter2" not in str(raised.value)
