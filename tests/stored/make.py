"""Makes the stored files for a new format version, from the agent.py in its folder:

    PYTHONPATH=tests python tests/stored/make.py tests/stored/v2

The files of a released version are never made again: they stand for what users have on disk.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pramana_exporter.store import open_store
from pramana_exporter.store.comparisons import Comparisons
from support.comparing import playing
from support.model import ScriptedModel
from support.project import Project

KEPT = ("store/traces.db", "spool/*.spool", "*.baseline", "*.bundle", "checkpoint.json", "signer.pub", "*.txt")


def turns(model, _):
    return [[("refund", {"order": "A-1", "amount": 20.5 if model == "old" else 205.5})], "Remboursé ✅, as you asked."]


def make(project):
    project.env["PRAMANA_STORE"] = "store"
    project.write("store.txt", project.record("It has a dent.").stdout)
    unwritable = {"PRAMANA_STORE": "agent.py", "PRAMANA_SPOOL": "spool"}
    project.write("spool.txt", project.record("It has a scratch.", env=unwritable).stdout)
    for name in ("dent", "dent.baseline"):
        project.pramana("baseline", "set", name, "last")
    project.pramana("model-diff", "last", "--model", "new", "--change-id", "next-model", "--", "python", "agent.py")
    project.pramana("keys", "init", "--out", "signer")
    project.pramana("checkpoint", "--key", "signer.key", "--out", "checkpoint.json")
    with open_store(project.path / "store") as store:
        [comparison] = Comparisons(store).find("")
    for ref, name in (("last", "run.bundle"), (comparison.id, "comparison.bundle")):
        project.pramana("export", ref, "--key", "signer.key", "--out", name)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with TemporaryDirectory(prefix="app-") as scratch:
        project, model = Project(Path(scratch)), ScriptedModel()
        project.use(model)
        model.script = playing(turns)
        shutil.copy(folder / "agent.py", scratch)
        make(project)
        shutil.rmtree(folder / "spool", ignore_errors=True)
        for file in (file for pattern in KEPT for file in project.path.glob(pattern)):
            kept = folder / file.relative_to(scratch)
            kept.parent.mkdir(exist_ok=True)
            shutil.copyfile(file, kept)
