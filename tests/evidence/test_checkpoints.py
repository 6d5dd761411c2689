import base64
import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from pramana_exporter.store.removal import drop_rows
from pramana_proto.chain import without_payload
from pramana_proto.documents import compact
from support.data import missing
from support.evidence import check, conversation, export, signed
from support.model import Raw

AUDIT = "pramana audit --checkpoint first.json --pubkey me.pub"


@pytest.fixture
def witnessed(run, trace):
    run("pramana checkpoint --key me.key --out first.json")
    return trace


def rewrite(store, trace, entries=None):
    """What someone who can write to the database can do: put a freshly chained trace in a trace's place."""
    drop_rows(store.database, [trace.id])
    store.add(entries or conversation(trace_id=trace.id).close().entries)


def test_a_store_that_only_grows_passes_and_each_checkpoint_extends_the_last(run, store, witnessed, tmp_path):
    running = conversation()
    store.add(running.entries)
    second = run("pramana checkpoint --key me.key")
    assert "2 trace heads, 1 of them new" in second.err
    store.add(running.close().entries)
    [early] = check(export(store, tmp_path / "early", running)).traces
    assert (early.checkpoint["records"], early.last) == (13, 13)
    run("pramana checkpoint --key me.key --out first.json")
    assert f"extends the checkpoint with the root {second.out}" in run("pramana-verify first.json --pubkey me.pub").out
    report = json.loads(run(f"{AUDIT} --checkpoint checkpoint-000002.json --json").out)
    assert (report["valid"], report["traces"], report["records"], report["witnessed"]) == (True, 2, 28, 2)
    both = check(export(store, tmp_path / "both", witnessed, running)).traces
    assert [(found.checkpoint["size"], found.checkpoint["records"]) for found in both] == [(1, 14), (3, 14)]


@pytest.mark.parametrize("cover_up", ["none", "drop the checkpoints", "sign new ones"])
def test_a_rewritten_trace_fails_against_an_earlier_checkpoint(run, store, witnessed, tmp_path, cover_up):
    rewrite(store, witnessed)
    kept = (tmp_path / "first.json").read_bytes()
    if cover_up == "none":
        assert "not the ones in a checkpoint" in run("pramana export last --key me.key --out out", 1).err
        assert "not signed in full" in run("pramana checkpoint --key me.key", 1).err
        run("pramana audit", 1)
    else:
        store.database.query("DELETE FROM checkpoints")
        assert "rewritten as a whole would pass" in run("pramana audit").out
    if cover_up == "sign new ones":
        assert "does not continue" in run("pramana checkpoint --key me.key --out first.json", 1).err
        run("pramana checkpoint --key me.key --out second.json")
    assert (tmp_path / "first.json").read_bytes() == kept
    assert f"trace {witnessed.id}: records 0 to 13 are not the ones in a checkpoint" in run(AUDIT, 1).out


FAULTS = {
    "removed": (lambda store, trace: drop_rows(store.database, [trace.id]), "gone, and not through"),
    "unlisted": (lambda store, _: store.database.query("DELETE FROM traces"), "gone, and not through"),
    "shortened": (lambda store, trace: rewrite(store, trace, trace.entries[:9]), "it has 9 records, and had 14"),
    "emptied": (
        lambda store, trace: rewrite(store, trace, list(map(without_payload, trace.entries))),
        "lost its payload, and not through `erase`",
    ),
    "renamed": (lambda store, _: store.database.query("UPDATE traces SET name = 'x'"), "another 'name'"),
    "reopened": (lambda store, _: store.database.query("UPDATE traces SET status = 'open'"), "another 'status'"),
    "rotted": (lambda store, _: store.database.query("UPDATE segments SET data = x'00'"), "record 0 is in a row"),
    "log": (
        lambda store, _: store.database.query("UPDATE checkpoints SET leaves = ?", (b'{"leaves":[]}',)),
        "the store's checkpoint 1 has been altered",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_other_changes_behind_the_commands_backs_fail(run, store, witnessed, name):
    change, expected = FAULTS[name]
    change(store, witnessed)
    assert expected in run(AUDIT, 1).out


@pytest.mark.parametrize(("line", "word"), [("trace delete last", "deleted"), ("prune --older-than now", "pruned")])
def test_a_removal_by_a_command_passes_and_is_listed_unless_it_hides_a_rewrite(run, store, line, word):
    honest, forged = (conversation(started=10**18).close() for _ in range(2))
    store.add(honest.entries)
    run("pramana checkpoint --key me.key --out first.json")
    run(f"pramana {line} --key me.key")
    assert f"{honest.id} {word} at" in run(AUDIT).out
    store.add(forged.entries)
    run("pramana checkpoint --key me.key --out first.json")
    rewrite(store, forged, conversation(trace_id=forged.id, started=10**18).close().entries)
    run(f"pramana {line}")
    assert f"trace {forged.id}: what was {word} is not what a checkpoint saw" in run(AUDIT, 1).out


def test_a_trace_with_a_record_still_on_its_way_is_signed_up_to_there(run, store, tmp_path):
    trace = conversation().close()
    store.add(trace.entries[:5] + trace.entries[6:])
    assert "record 5 is missing" in run("pramana checkpoint --key me.key --out first.json").err
    assert json.loads((tmp_path / "first.json").read_text())["leaves"][0].startswith(f"{trace.id} 5 ")
    store.add(trace.entries)
    run(AUDIT)


def test_a_checkpoint_file_must_verify_however_it_was_saved(run, witnessed, tmp_path):
    path = tmp_path / "first.json"
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document, indent=4), "utf-8-sig", newline="\r\n")
    run(AUDIT)
    assert "not signed by a key that you gave" in run("pramana audit --checkpoint first.json --pubkey other.pub", 1).err
    assert "needs --pubkey" in run("pramana audit --checkpoint first.json", 2).err
    assert "is no checkpoint" in run("pramana checkpoint --key me.key --out me.pub", 2).err
    for changes in ({"leaves": []}, {"leaves": [document["leaves"][0].replace(" 14 ", " 13 ")]}, {"note": "fine"}):
        path.write_text(json.dumps(document | changes))
        assert "does not verify" in run(AUDIT, 1).err


def test_an_empty_store_is_a_mistake_and_no_success(run):
    assert "no trace" in run("pramana checkpoint --key me.key", 2).err
    assert "nothing to audit" in run("pramana audit", 2).err


def test_a_proof_counts_only_under_a_trusted_key_and_for_its_own_trace(run, store, trace, tmp_path):
    store.add(conversation().entries)
    run("pramana checkpoint --key other.key")
    data = export(store, tmp_path / "run", trace).read_bytes()
    assert "its checkpoint was not checked" in run("pramana-verify run --pubkey me.pub").out
    assert "are in the checkpoint" in run("pramana-verify run --pubkey me.pub --pubkey other.pub").out
    frames = data[12 : data.rindex(b'{"payload":') - 5]
    for old, new in [(b'"index":0', b'"index":1'), (b'],"records":14', b'],"records":13')]:
        (tmp_path / "run").write_bytes(signed(frames.replace(old, new)))
        assert "not the one in the checkpoint" in run("pramana-verify run --pubkey me.pub --pubkey other.pub", 1).out


TSA_CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
"""


@pytest.fixture
def openssl(tmp_path):
    """`openssl`, in a folder with a timestamp authority under root.pem, and the unrelated stranger.pem."""
    if not shutil.which("openssl"):
        missing("openssl")

    def openssl(line, given=b""):
        return subprocess.run(
            ["openssl", *line.split()], input=given, cwd=tmp_path, capture_output=True, check=True
        ).stdout

    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for name in ("root", "stranger"):
        openssl(f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem")
    purpose = "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=critical,CA:FALSE"
    openssl(f"{new} -subj /CN=tsa -keyout tsa.key -out tsa.pem -CA root.pem -CAkey root.key {purpose}")
    (tmp_path / "tsa.cnf").write_text(TSA_CONFIG)
    (tmp_path / "serial").write_text("01\n")
    return openssl


def stamping(openssl):
    return lambda seen: Raw(openssl("ts -reply -config tsa.cnf -queryfile /dev/stdin", seen.body))


def test_a_timestamp_from_openssl(run, witnessed, model, openssl, tmp_path):
    run("pramana export last --key me.key --out before")
    assert "no timestamp" in run("pramana-verify before --pubkey me.pub --tsa-cert root.pem", 1).out
    model.script = stamping(openssl)
    run(f"pramana checkpoint --key me.key --out stamped.json --tsa {model.url} --tsa-cert root.pem")
    assert len(model.requests[0].body) < 100

    document = json.loads((tmp_path / "stamped.json").read_text())
    (tmp_path / "envelope").write_bytes(compact(document["envelope"]))
    (tmp_path / "response").write_bytes(base64.b64decode(document["timestamp"]))
    assert b"Verification: OK" in openssl("ts -verify -data envelope -in response -CAfile root.pem")

    run("pramana export last --key me.key --out after")
    assert "timestamp was not checked" in run("pramana-verify after --pubkey me.pub").out
    [found] = json.loads(run("pramana-verify after --pubkey me.pub --tsa-cert root.pem --json").out)["traces"]
    assert abs(datetime.fromisoformat(found["checkpoint"]["timestamp"]) - datetime.now(UTC)) < timedelta(minutes=10)
    assert "does not verify" in run("pramana-verify after --pubkey me.pub --tsa-cert stranger.pem", 1).out
    assert "timestamped at" in run("pramana audit --checkpoint stamped.json --pubkey me.pub --tsa-cert root.pem").out

    first = json.loads((tmp_path / "first.json").read_text())
    for timestamp in (document["timestamp"], "AAAA"):
        (tmp_path / "first.json").write_text(json.dumps(first | {"timestamp": timestamp}))
        assert "timestamp does not verify" in run(f"{AUDIT} --tsa-cert root.pem", 1).err


def test_an_authority_that_fails_leaves_no_checkpoint(run, store, trace, model, openssl, tmp_path):
    def stale(query):
        return Raw(
            openssl("ts -reply -config tsa.cnf -queryfile /dev/stdin", openssl(f"ts -query -data me.pub {query}"))
        )

    line = f"pramana checkpoint --key me.key --out first.json --tsa {model.url}"
    model.replies(Raw(b"", 503), Raw(b"<html>"), stale("-sha256 -cert"), stale("-sha512"))
    for cause in ("503", "did not answer with a timestamp", "answered another request", "refused"):
        assert cause in run(line, 1).err
    model.script = stamping(openssl)
    assert "does not verify" in run(f"{line} --tsa-cert stranger.pem", 1).err
    assert "must be the http" in run("pramana checkpoint --key me.key --tsa tsa.cnf", 2).err
    assert not (tmp_path / "first.json").exists() and not store.database.query("SELECT id FROM checkpoints")
