"""A trace that was recorded on one Python replays on another."""

import os
import shutil
from pathlib import Path

import pytest

from support.data import missing

NEWEST = Path(__file__).parents[2] / ".tools/newest/bin"
FORMS = ["gather", "task_group", "as_completed", "wait", "wait_for", "timeout", "streams", "executor", "workers"]
VALUES = """
import datetime, decimal, pathlib, random, uuid, pramana
@pramana.tool
def echo(value): return value
drawn = {n: echo(random.random()) for n in range(2)}
print([echo(value) for value in (decimal.Decimal("1.10"), pathlib.Path("a"), uuid.uuid4(), datetime.datetime.now())])
print(drawn, sorted(echo({"refund", "look up", "mail", "escalate"})), random.sample(range(99), 3))
"""


@pytest.mark.parametrize("recorded_on_newest", [False, True])
def test_across_versions(project, model, recorded_on_newest):
    if not (NEWEST / "pramana").exists():
        missing("the newest Python")
    newest = {"PATH": f"{NEWEST}{os.pathsep}{os.environ['PATH']}"}
    first, second = (newest, {}) if recorded_on_newest else ({}, newest)
    shutil.copy(Path(__file__).with_name("races.py"), project.path)
    project.record(1, 1, *FORMS, script="races.py", env=first)
    assert project.replay("--all", "--entry", "races:race", env=second).verdicts == ["exact"] * len(FORMS)
    project.write("agent.py", VALUES)
    printed = project.record(env=first).stdout
    done = project.replay(env=second)
    assert (done.verdicts, done.stdout) == (["exact"], printed)
