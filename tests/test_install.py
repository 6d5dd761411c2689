"""The wheel, built from the source distribution and installed with only what it declares."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.comparing import AGENT, CHECK, model_diff, playing, refund
from support.project import BIN
from support.servers import ROOT

UV = shutil.which("uv", path=BIN) or shutil.which("uv")
PACKAGES = [marker.parent for marker in ROOT.glob("[!.]*/pramana*/__init__.py")]


def use_everything(project, model):
    project.write("agent.py", AGENT)
    model.script = playing(lambda name, _: [[CHECK], [refund(200 if name == "new" else 20)], "Refunded."])
    project.record("a dent")
    assert project.replay("last", "--entry", "agent:handle").verdicts == ["exact"]
    compared = model_diff(project, "last", "--model", "new", "--fail-on", "behavioural", "--report", "c.html", expect=5)
    assert "refund.amount" in compared.titles[0][0] and "refund.amount" in (project.path / "c.html").read_text()
    project.pramana("keys", "init", "--out", "shop")
    project.pramana("export", "last", "--key", "shop.key", "--out", "run.bundle")
    assert project.run("pramana-verify", "run.bundle", "--pubkey", "shop.pub").stdout.startswith("OK")
    project.pramana("doctor")


@pytest.mark.skipif(not UV, reason="uv is not installed")
def test_the_wheel_is_whole_and_works_outside_the_checkout(project, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([UV, "build", "-q", "--python", sys.executable, "--out-dir", folder, ROOT], check=True)
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [(package, file) for package in PACKAGES for file in package.rglob("*") if file.is_file()]
    assert shipped == {
        file.relative_to(package.parent).as_posix() for package, file in files if "__pycache__" not in file.parts
    }
    assert {f"{package.name}/py.typed" for package in PACKAGES} <= shipped and len(PACKAGES) == 5

    subprocess.run([UV, "venv", "-q", "--python", sys.executable, folder / "venv"], check=True)
    subprocess.run([UV, "pip", "install", "-q", "--python", folder / "venv", wheel, "httpx2"], check=True)
    project.env["PATH"] = f"{folder / 'venv/bin'}{os.pathsep}{os.defpath}"
    assert project.run("python", "-c", "import pramana; print(pramana.__file__)").stdout.startswith(str(folder))
    use_everything(project, model)
