"""What an earlier release wrote still opens, verifies and replays. Each test works on a copy."""

import json
import shutil
from pathlib import Path

import pytest

from pramana_exporter.store import open_store
from pramana_exporter.store.comparisons import Comparisons
from pramana_replayer.compare import stored

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))
TRUST = ("--pubkey", "signer.pub")


@pytest.fixture(autouse=True, params=VERSIONS, ids=lambda folder: folder.name)
def copy(project, request):
    shutil.copytree(request.param, project.path, dirs_exist_ok=True)


def assert_replays(project, ref, printed):
    done = project.replay(ref, "--strict")
    assert (done.verdicts, done.traces[0]["served"]) == (["exact"], 5)
    assert done.stdout == (project.path / printed).read_text("utf-8")
    assert "paid for real" not in done.stderr


def test_the_store(project):
    project.env["PRAMANA_STORE"] = "store"
    assert [(trace["status"], trace["steps"]) for trace in project.traces("--tool", "refund")] == [("complete", 5)]
    assert "Remboursé ✅, as you asked." in project.pramana("trace", "show", "last").stdout
    project.pramana("audit", "--checkpoint", "checkpoint.json", *TRUST)
    assert_replays(project, "dent", "store.txt")
    with open_store(project.path / "store") as store:
        [row] = Comparisons(store).find()
        [trace] = stored.load(store, row).traces
    [finding] = trace.findings
    assert (row.change_id, finding.outcome) == ("next-model", "behavioural")
    assert [(change.old, change.new) for change in finding.step.changes] == [(20.5, 205.5)]


def test_the_spool(project):
    project.pramana("flush", env={"PRAMANA_SPOOL": "spool"})
    assert not list(project.path.glob("spool/*.spool"))
    assert_replays(project, "last", "spool.txt")


def test_the_baseline_file(project):
    assert_replays(project, "dent.baseline", "store.txt")


def test_the_bundles(project):
    for artifact in ("run", "comparison"):
        done = project.run("pramana-verify", f"{artifact}.bundle", "--artifact", artifact, "--json", *TRUST)
        assert json.loads(done.stdout)["valid"]
    project.pramana("import", "run.bundle", *TRUST)
    assert_replays(project, "last", "store.txt")
