"""What the benchmarks share: environments for the peers, a clean environment to run in, and a meter for commands."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ROOT = HERE.parent
sys.path.insert(0, str(ROOT / "tests"))  # for its servers and trace builders

# Long enough to be taken for credentials, so that every payload is searched for them.
KEYS = {
    "OPENAI_API_KEY": "sk-proj-" + "Zq3vXk8mT1bW7yLr5NcJ9aHd2FgU6sPe4RoK0iVx" * 4,
    "ANTHROPIC_API_KEY": "sk-ant-api03-" + "Lm4Qw8Er2Ty6Ui0Op3As7Df1Gh5Jk9Zx" * 3,
}
_DATA = "PRAMANA_TEST_DATA"
# A child's peak memory starts from its parent's, so a small process starts the command.
_METER = """
import os, subprocess, sys
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Used(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float
    seconds: float


@cache
def tools(name):
    """The `bin` folder of an environment that .ci/peers knows, installed if need be."""
    subprocess.run([ROOT / ".ci/peers", name], check=True)
    return ROOT / ".tools" / name / "bin"


def environment(**settings):
    """Default settings: none of the caller's for Python, Pramana, OpenTelemetry or a model provider."""
    theirs = ("PRAMANA_", "OTEL_", "OPENAI_", "DETERMS_", "PYTHON")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs) or name == _DATA}
    return kept | KEYS | {name: str(value) for name, value in settings.items()}


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="pramana-bench-") as folder:
        yield Path(folder)


def meter(*command, cwd=None, **settings):
    """What a whole command uses, with the children that it waits for. It must succeed."""
    began = time.perf_counter()
    metered = [sys.executable, "-S", "-c", _METER, *map(str, command)]
    done = subprocess.run(metered, cwd=cwd, env=environment(**settings), capture_output=True, input="", text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(metered[4:])} ended with {done.returncode}:\n{done.stderr[-2000:]}")
    return Used(*map(float, done.stdout.split()), time.perf_counter() - began)


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cpu_seconds(work):
    """Of the processes that it runs."""
    before = children_seconds()
    work()
    return children_seconds() - before


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
