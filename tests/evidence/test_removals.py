"""An audit believes a removal of what a checkpoint saw only if a key that it was given signed it."""

import json

import pytest

from pramana_exporter.evidence.audit import IMPORTED_WITHHELD
from pramana_exporter.store import open_store
from pramana_exporter.store.removal import drop_rows
from pramana_proto.chain import without_payload
from support.evidence import conversation
from support.traces import TraceBuilder, refunds, value

CHECKPOINT = "pramana checkpoint --key me.key --out first.json"
AUDIT = "pramana audit --checkpoint first.json --pubkey me.pub"
COMMANDS = {"deleted": "trace delete last", "erased": "trace erase last", "pruned": "prune --older-than 1d"}


def unsigned(trace, reason):
    return f"trace {trace.id}: {reason}, and no key that you gave signed that"


def faults(run, store=None):
    return json.loads(run(f"{AUDIT} --json", 1, store).out)["faults"]


@pytest.fixture
def old(run, store):
    store.add((trace := refunds(started=10**18)).entries)
    run(CHECKPOINT)
    return trace


@pytest.mark.parametrize("reason", COMMANDS)
def test_a_signed_removal_passes_in_either_store_until_its_list_is_changed(run, location, reason):
    with open_store(location, create=True) as store:
        store.add((trace := refunds(started=10**18)).entries)
        run(CHECKPOINT, store=location)
        assert "no --key" not in run(f"pramana {COMMANDS[reason]} --key me.key", store=location).err
        run(CHECKPOINT, store=location)
        assert f"{trace.id} {reason} at" in run(AUDIT, store=location).out
        [(listed,)] = store.database.query("SELECT listed FROM removals")
        store.database.query("UPDATE removals SET listed = ?", (listed + b" ",))
        assert faults(run, location) == [unsigned(trace, reason)]


@pytest.mark.parametrize("key", ["", "--key other.key"])
@pytest.mark.parametrize("reason", COMMANDS)
def test_any_other_fails_even_after_a_new_checkpoint_until_it_is_signed(run, old, reason, key):
    assert ("no --key was given" in run(f"pramana {COMMANDS[reason]} {key}").err) == (not key)
    run(CHECKPOINT)
    assert faults(run) == [unsigned(old, reason)]
    assert "add the --pubkey" in run(f"{AUDIT} --sign-removals other.key", 2).err
    assert run(f"{AUDIT} --sign-removals me.key").err == f"signed: {old.id} {reason}\n"
    run(AUDIT)


def test_what_no_checkpoint_saw_needs_no_signature(run, store, old):
    store.add(refunds().entries)
    run("pramana trace delete last")
    run(AUDIT)


def test_a_signed_erasure_is_no_leave_to_delete(run, old):
    run("pramana trace erase last --key me.key")
    run("pramana trace delete last")
    assert faults(run) == [unsigned(old, "deleted")]


def test_payloads_cannot_be_passed_off_as_withheld_at_import(run, store, old):
    drop_rows(store.database, [old.id])
    store.add(map(without_payload, old.entries))
    store.database.insert("labels", [(old.id, *IMPORTED_WITHHELD)])
    assert faults(run) == [unsigned(old, "withheld")]


@pytest.mark.parametrize("key", ["", "--key me.key"])
def test_nor_as_those_of_a_nested_run_that_no_checkpoint_saw(run, store, key):
    inner = refunds()
    store.add(TraceBuilder().step("tool", "handle", "value", value({}), value({}), link=inner.id).close().entries)
    run(CHECKPOINT)
    store.add(inner.entries)
    run(f"pramana trace erase {inner.id} {key}")
    assert (unsigned(inner, "erased") in run(AUDIT, 0 if key else 1).out) == (not key)


def test_the_owners_prune_cannot_be_made_to_sign_for_a_recent_trace(run, store, old):
    store.add((recent := conversation().close()).entries)
    run(CHECKPOINT)
    store.database.query("UPDATE traces SET started = 1, ended = 1")
    said = run("pramana prune --older-than 1d --key me.key", 1).err
    assert said.startswith(f"pruned 1 trace\ntrace {recent.id} is kept")
    # Nor with the checkpoints out of its sight.
    rows = store.database.query("SELECT * FROM checkpoints")
    store.database.query("DELETE FROM checkpoints")
    run("pramana prune --older-than 1d --key me.key")
    store.database.insert("checkpoints", rows)
    assert faults(run) == [unsigned(recent, "pruned")]


def test_a_bad_key_removes_nothing(run, store, old):
    for line in COMMANDS.values():
        assert "is a public key" in run(f"pramana {line} --key me.pub", 2).err
    assert list(store.entries(old.id)) == old.entries


def test_the_advice_after_an_unsigned_removal_works_as_typed(run, trace):
    run("pramana checkpoint --key me.key")
    advice = run("pramana trace delete last").err.split("`")[1]
    assert "no --pubkey was given" in run("pramana audit").out
    run("pramana audit --pubkey me.pub", 1)
    assert run(advice.replace("NAME", "me")).err == f"signed: {trace.id} deleted\n"
    assert "no --pubkey" not in run("pramana audit --pubkey me.pub").out
