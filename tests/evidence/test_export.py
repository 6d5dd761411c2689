import io
import json
import os

import pytest

from pramana_exporter.store import open_store
from pramana_exporter.store.arrivals import Arrivals
from pramana_exporter.store.erasure import erase
from pramana_exporter.store.removal import delete
from pramana_proto.baseline import read_baseline, write_baseline
from pramana_proto.bundle import BLOCKS, BundleReader, Part, items
from pramana_proto.chain import ChainReader, parse
from pramana_proto.errors import DamagedError
from support.evidence import TEXT, check, conversation, export
from support.traces import TraceBuilder, value


def unpacked(path):
    """All that a bundle holds."""
    frames = BundleReader(io.BytesIO(path.read_bytes()))
    return b"".join(b"".join(items(frame)) if frame.part in BLOCKS else frame.body for frame in frames)


def payloads(path):
    """Of a bundle's one trace, by record number."""
    frames = BundleReader(io.BytesIO(path.read_bytes()))
    entries = [entry for frame in frames if frame.part == Part.ENTRIES for entry in items(frame)]
    first = parse(entries[0])[1]
    reader = ChainReader(first.trace_id, first.seq, first.prev)
    return {record.seq: payload for *_, record, payload in reader.read(entries)}


def test_a_whole_trace(run, trace, tmp_path):
    assert "14 records of 1 trace" in run("pramana export last --key me.key --out new/run.bundle").err
    words = run("pramana-verify new/run.bundle --pubkey me.pub --artifact run").out
    assert f"trace {trace.id} (agent.py): records 0 to 13, 6 steps\n" in words
    assert f"reaches the trace's end, whose hash is {trace.chain.head.hex()}\n    no gaps" in words
    report = json.loads(run("pramana-verify new/run.bundle --pubkey me.pub --json").out)
    assert (report["valid"], report["artifact"], report["traces"][0]["withheld"]) == (True, "run", 0)
    assert TEXT.encode() in payloads(tmp_path / "new/run.bundle")[9]
    assert (tmp_path / "new/run.bundle").stat().st_mode & 0o777 == 0o600
    assert json.loads(run("pramana-verify new/run.bundle --pubkey other.pub --json", 1).out)["valid"] is False


@pytest.mark.parametrize("arguments", ["", "file --pubky me.pub", "file --artifact trace"])
def test_a_usage_error_of_the_verifier_is_one_line(run, arguments):
    said = run(f"pramana-verify {arguments}", 2).err
    assert said.startswith("pramana-verify: ") and said.count("\n") == 1


def test_many_traces_of_any_size_are_read_together_as_they_are_alone(location):
    traces = [TraceBuilder().tool("read", {}, os.urandom(40_000 * (n % 100 == 7)).hex()) for n in range(450)]
    with open_store(location, create=True) as store:
        store.add(entry for trace in traces for entry in trace.entries[: 3 - (int(trace.id, 16) & 1)])
        store.add(entry for trace in traces for entry in trace.entries)  # half of them now have two segments
        with store.reading([trace.id for trace in traces]):
            for trace in (*traces, traces[0]):
                assert list(store.entries(trace.id)) == trace.entries
        store.add(traces[0].close().entries)
        assert list(store.entries(traces[0].id)) == traces[0].entries


def test_several_traces_are_summed_up(run, store, trace):
    store.add(TraceBuilder().add("gap", detail="the disk was full").tool("refund", {}, "done").entries)
    run("pramana export --all --key me.key --out all")
    words = run("pramana-verify all --pubkey me.pub").out
    assert words.endswith("2 traces in all: 1 partial, 1 with gaps, 0 with payloads left out\n")


def test_every_range_stands_alone(store, trace, tmp_path):
    whole = payloads(export(store, tmp_path / "whole", trace))
    for first in (None, *range(1, 7)):
        for last in (*range(first or 1, 7), None):
            path = export(store, tmp_path / "part", trace, first=first, last=last)
            [found] = check(path).traces
            low, high = 2 * first - 1 if first else 0, 2 * last if last else 13
            assert (found.first, found.last, found.reaches_end, found.records_after) == (low, high, not last, 13 - high)
            assert payloads(path) == {seq: whole[seq] for seq in range(low, high + 1)}


def test_a_range_says_what_it_leaves_out_and_hides_the_steps_that_ran_beside_it(run, store, tmp_path):
    trace = TraceBuilder().add("gap", detail="the disk was full").tool("before", {}, "private-before")
    for event, step in [("start", 2), ("start", 3), ("end", 3), ("gap", 0), ("end", 2)]:
        text = "private-beside" if step == 3 else "chosen"
        trace.add(
            event, value(text) if step else None, kind="tool", step=step, detail="\x1b[2J\nOK forged" * (not step)
        )
    store.add(trace.close("private-after").entries)
    assert "may show earlier steps" in run("pramana export last --from 2 --to 2 --key me.key --out part").err
    assert b"private" not in unpacked(tmp_path / "part") and unpacked(tmp_path / "part").count(b"chosen") == 2
    assert run("pramana-verify part --pubkey me.pub").out.splitlines()[3:8] == [
        "    begins after the trace's start; its prompts may repeat earlier turns",
        "    does not reach the trace's end: 1 more record had been stored",
        "    2 payloads withheld",
        "    1 gap, and 1 outside this range",
        "      record 7: \\x1b[2J\\nOK forged",
    ]


def test_withheld_and_erased_payloads_are_gone_and_the_rest_verifies(run, store, trace, tmp_path):
    salts = [parse(entry)[0].salt for entry in trace.entries]
    run("pramana checkpoint --key me.key --out before.json")
    run("pramana export last --withhold --key me.key --out withheld")
    erase(store, [trace.id], tmp_path / ".pramana/spool")
    run("pramana export last --key me.key --out erased")
    for name in ("withheld", "erased"):
        words = run(f"pramana-verify {name} --pubkey me.pub").out
        assert f"14 payloads {name}" in words and "records up to 13 are in the checkpoint" in words
        assert not any(secret in unpacked(tmp_path / name) for secret in [b"question", b"result-", *salts])
    audit = "pramana audit --checkpoint before.json --pubkey me.pub --sign-removals me.key"
    assert f"{trace.id} erased at" in run(audit).out


@pytest.mark.parametrize("form", ["bundle", "pramana-json", "vdr"])
@pytest.mark.parametrize("options", ["", "--to 1"])
def test_a_broken_chain_is_never_signed(run, store, trace, tmp_path, form, options):
    broken = conversation().close()
    store.add(broken.entries[:8] + broken.entries[9:])
    said = run(f"pramana export --all --key me.key --out out --format {form} {options}", 1).err
    assert said.startswith(f"trace {broken.id} is broken, so nothing was exported: record 8 is missing")
    assert sorted(os.listdir(tmp_path)) == [".pramana", "me.key", "me.pub", "other.key", "other.pub"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("last --out out", "give --key"),
        ("last --key me.pub --out out", "is a public key"),
        ("last --key absent.key --out out", "cannot read the key absent.key"),
        ("last --key me.key --out me.key", "me.key exists and is no bundle, so it is not overwritten"),
        ("last --key me.key --out .pramana/traces.db", "is no bundle"),
        ("last --key me.key --out .pramana", "is a folder"),
        ("last --key me.key --out evidence/", "names a folder"),
        ("last --key me.key --out me.pub/run.bundle", "me.pub is not a folder"),
        ("last --key me.key --out out --from 7", "has 6 steps"),
        ("last --key me.key --out out --from 3 --to 2", "comes after"),
        ("nothing --key me.key --out out", "names no trace"),
        ("last --out out --format vdr --withhold", "made of its payloads"),
        ("last --out out --format vdr --from 2 --to 2", "holds no model call"),
        ("last --out me.pub --format vdr", "is a file"),
    ],
)
def test_mistakes_are_named_and_change_nothing(run, trace, tmp_path, arguments, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    assert cause in run(f"pramana export {arguments}", 2).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.name != ".pramana"} == before


WRITERS = {
    "bundle": "export last --key me.key --out {}",
    "json": "export last --key me.key --format pramana-json --out {}",
    "checkpoint": "checkpoint --key me.key --out {}",
    "baseline": "baseline set ./{} last",
}


@pytest.mark.parametrize("sort", WRITERS)
def test_a_command_replaces_only_an_empty_file_or_one_of_its_own_sort(run, trace, tmp_path, sort):
    theirs = {"agent.py": "print(1)", "tree.json": '{"leaves": []}', ".secrets.baseline": '{"version": "1.5.0"}'}
    for name, text in (theirs | {sort: ""}).items():
        (tmp_path / name).write_text(text)
    for name, writer in WRITERS.items():
        run(f"pramana {writer.format(name)}")
    run(f"pramana {WRITERS[sort].format(sort)}")
    for name in [*theirs, *WRITERS.keys() - {sort}]:
        before = (tmp_path / name).read_bytes()
        assert "is not overwritten" in run(f"pramana {WRITERS[sort].format(name)}", 2).err
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("form", ["vdr", "pramana-json"])
def test_a_slash_asks_for_a_folder_whose_files_are_replaced_only_by_their_like(run, trace, tmp_path, form):
    export = f"pramana export last --key me.key --format {form} --out evidence/"
    run(export)
    run(export)
    file = min((tmp_path / "evidence").iterdir())
    file.write_text("notes")
    assert "is not overwritten" in run(export, 2).err
    assert file.read_text() == "notes"


def test_import_gives_the_same_traces_in_either_kind_of_store(run, store, trace, tmp_path, location):
    location = tmp_path / "elsewhere" if location == tmp_path / ".pramana" else location
    large = TraceBuilder()
    for _ in range(3):
        large.tool("read", {}, os.urandom(400_000).hex())
    store.add(large.close().entries)
    run("pramana checkpoint --key me.key")
    run("pramana export --all --key me.key --out all")
    assert "nothing was imported" in run("pramana import all --pubkey other.pub", 1, location).err
    assert run("pramana import all --pubkey me.pub", store=location).out.split() == [trace.id, large.id]
    assert "imported 0 of 2" in run("pramana import all --pubkey me.pub", store=location).err
    with open_store(location) as other:
        assert [list(other.entries(one.id)) for one in (trace, large)] == [trace.entries, large.entries]
    run("pramana checkpoint --key me.key --out there.json", store=location)
    run("pramana audit --checkpoint there.json --pubkey me.pub", store=location)
    run("pramana export --all --key me.key --out back", store=location)
    assert [found.checkpoint["records"] for found in check(tmp_path / "back").traces] == [14, 8]


def test_import_only_ever_adds_to_what_a_store_has(run, store, trace, tmp_path):
    for name, options in {"bare": "--withhold", "start": "--to 2", "end": "--from 2", "whole": ""}.items():
        run(f"pramana export last --key me.key --out {name} {options}")
    assert "without --from" in run("pramana import end --pubkey me.pub", 2, "never").err
    assert not (tmp_path / "never").exists()
    for lesser, status in {"bare": "complete", "start": "open"}.items():
        run(f"pramana import {lesser} --pubkey me.pub", store=f"{lesser}-store")
        assert (trace.id in run("pramana audit", store=f"{lesser}-store").out) == (lesser == "bare")
        with open_store(tmp_path / f"{lesser}-store") as other:
            assert other.trace(trace.id).status == status
            for name in ("whole", lesser):
                run(f"pramana import {name} --pubkey me.pub", store=f"{lesser}-store")
                assert list(other.entries(trace.id)) == trace.entries


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("lost", [{5}, {13}, set(range(14))], ids=["middle", "end", "all"])
def test_import_makes_good_what_a_store_never_got(run, trace, tmp_path, lost, deleted):
    run("pramana export last --key me.key --out whole")
    with open_store(tmp_path / "other", create=True) as other:
        other.add(entry for seq, entry in enumerate(trace.entries) if seq not in lost)
        arrivals = Arrivals()
        arrivals[trace.id].closing = 14, trace.time
        other.receive(arrivals)
        assert other.summary(trace.id).status == "incomplete"
        delete(other, [trace.id] * deleted, tmp_path / "spool")
        run("pramana import whole --pubkey me.pub", store="other")
        assert (other.summary(trace.id).status, list(other.entries(trace.id))) == ("complete", trace.entries)


def test_import_restores_a_deleted_trace_but_no_erased_one(run, store, trace, tmp_path):
    run("pramana export last --key me.key --out whole")
    delete(store, [trace.id], tmp_path / "spool")
    run("pramana import whole --pubkey me.pub")
    assert list(store.entries(trace.id)) == trace.entries
    erase(store, [trace.id], tmp_path / "spool")
    assert "stays erased" in run("pramana import whole --pubkey me.pub").err
    assert store.trace(trace.id).erased == 14


@pytest.mark.parametrize("turns", [1, 3, 5])
def test_import_of_a_trace_that_contradicts_the_store_changes_nothing(run, store, trace, tmp_path, turns):
    innocent, rival = conversation().close(), conversation(turns, trace_id=trace.id).close()
    with open_store(tmp_path / "theirs", create=True) as theirs:
        theirs.add(innocent.entries + rival.entries)
        export(theirs, tmp_path / "both", innocent, rival)
    assert "does not fit this store" in run("pramana import both --pubkey me.pub", 1).err
    assert list(store.entries(trace.id)) == trace.entries and store.summary(innocent.id) is None


def test_a_baseline_file_reads_back_and_any_changed_byte_is_found(tmp_path):
    traces, path = [conversation(1).close(), conversation(0)], tmp_path / "baseline"
    with path.open("wb") as file:
        write_baseline(file, [(trace.id, trace.entries) for trace in traces], name="café")
    head, found = read_baseline(path)
    assert head["name"] == "café"
    assert {name: list(entries()) for name, entries in found.items()} == {trace.id: trace.entries for trace in traces}
    data = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for place, byte in enumerate(data):
            os.pwrite(file.fileno(), bytes([byte ^ 1]), place)
            with pytest.raises(DamagedError, match="baseline: "):
                read_baseline(path)
            os.pwrite(file.fileno(), bytes([byte]), place)
