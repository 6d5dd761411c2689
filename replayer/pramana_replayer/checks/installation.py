"""Checks the installation: whether it is whole, is alone with its names, and really records and replays."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from pramana.startup import clashing_packages
from pramana_exporter.store import open_store
from pramana_proto.origin import OURS
from pramana_replayer.checks import DISTRIBUTION, Check, Level
from pramana_replayer.checks.libraries import libraries
from pramana_replayer.checks.variables import variables
from pramana_replayer.child import network
from pramana_replayer.jobs import recording
from pramana_replayer.jobs.corpus import Corpus, Pace
from pramana_replayer.jobs.forking import can_fork
from pramana_replayer.jobs.target import EXPORTERS_OFF, Target
from pramana_replayer.replay.replaying import Replayer
from pramana_replayer.replay.results import cause
from pramana_replayer.replay.verdicts import Verdict
from pramana_replayer.traces.refs import Selected

_GROUPS = ("opentelemetry_instrumentor", "opentelemetry_environment_variables", "pytest11")
_TRIAL = "import pramana, time; print(pramana.tool(lambda: time.time())(), time.time())"
_TRIAL_SECONDS = 60


def installation() -> Iterator[Check]:
    python = f"{platform.python_implementation()} {platform.python_version()} at {sys.executable}"
    yield Check(Level.OK, "version", f"{DISTRIBUTION} {metadata.version(DISTRIBUTION)}, {python}")
    found = shutil.which("python")
    if found and os.path.realpath(os.path.dirname(found)) != os.path.realpath(os.path.dirname(sys.executable)):
        yield Check(Level.NOTE, "version", f"`python` is {found}, which needs {DISTRIBUTION} too if it runs the agent")
    yield from _entry_points()
    yield from _clashes()
    yield from variables()
    with libraries() as checks:
        yield _network()
        yield _trial()
        yield from checks


def _entry_points() -> Iterator[Check]:
    ours = {point.group for point in metadata.distribution(DISTRIBUTION).entry_points}
    disabled = {name.strip() for name in os.environ.get("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "").split(",")}
    if missing := [group for group in _GROUPS if group not in ours]:
        yield Check(Level.FAIL, "entry points", f"{', '.join(missing)} missing: install {DISTRIBUTION} again")
    elif disabled & {"pramana", "*"}:
        yield Check(Level.FAIL, "entry points", "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS switches off pramana")
    else:
        yield Check(Level.OK, "entry points", "registered with opentelemetry-instrument and pytest")


def _clashes() -> Iterator[Check]:
    texts = [
        f"{name} uses the same module names: uninstall it, then install {DISTRIBUTION} again"
        for name in clashing_packages()
    ]
    local = [file for name in sorted(OURS) for file in (f"{name}.py", f"{name}/__init__.py") if os.path.isfile(file)]
    texts += [f"{file} in this folder hides the installed module: rename it" for file in local]
    yield from [Check(Level.FAIL, "names", text) for text in texts] or [Check(Level.OK, "names", "no clash")]


def _network() -> Check:
    corpus = "a corpus forks" if can_fork() else "a corpus takes a fresh process for each trace"
    if network.level() == network.SECCOMP:
        return Check(Level.OK, "network block", f"seccomp, for the whole process tree; {corpus}")
    return Check(Level.NOTE, "network block", f"audit hook only: native code and other programs get through; {corpus}")


def _trial() -> Check:
    """Records a one-line agent into a temporary store, and replays it."""
    target = Target((sys.executable, "-c", _TRIAL))
    plain = dict.fromkeys(("PRAMANA_SPOOL", "PRAMANA_TOOLS", "PRAMANA_RUNS", "PRAMANA_REDACT"), "")
    with TemporaryDirectory(prefix="pramana-") as folder, chdir(folder), recording.announcing() as (launch, ids):
        env = os.environ | launch | plain | recording.TO_THE_STORE | EXPORTERS_OFF | {"PRAMANA_STORE": folder}
        try:
            done = subprocess.run(target.argv, env=env, capture_output=True, timeout=_TRIAL_SECONDS)
        except subprocess.TimeoutExpired:
            return Check(Level.FAIL, "trial", f"a one-line agent did not end in {_TRIAL_SECONDS} s")
        if done.returncode or not ids.read_text():
            last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return Check(Level.FAIL, "trial", f"a one-line agent was not recorded{': ' * bool(last)}{last}")
        with open_store(Path(folder)) as store, Corpus(Pace(timeout=_TRIAL_SECONDS)) as corpus:
            chosen = [Selected(ids.read_text().split()[0], store)]
            for _, replayed in Replayer(corpus, target, variables=plain).replay_all(chosen):
                if replayed.verdict is not Verdict.EXACT:
                    return Check(
                        Level.FAIL, "trial", f"a one-line agent's replay was {replayed.verdict}: {cause(replayed)}"
                    )
                return Check(Level.OK, "trial", "a one-line agent was recorded, and replayed exactly")
    raise KeyboardInterrupt
