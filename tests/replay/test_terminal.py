"""What a script prints is compared as it would be at the recording's terminal, wherever the replay runs."""

import os
import pty
import termios
from contextlib import suppress

import pytest

AGENT = """
import shutil, sys, time, click, pramana
from rich.console import Console
from rich.live import Live
from rich.panel import Panel

console, decide = Console(), pramana.tool(lambda: time.sleep(0.2) or "approved")
with console.status("thinking"):
    verdict = decide()
with Live(console=console, refresh_per_second=50) as live:
    for count in range(1, 4):
        time.sleep(0.05)
        live.update(Panel(f"{verdict}\\n" * count))
click.secho(verdict, fg="green")
print(sys.stdout.isatty(), shutil.get_terminal_size().columns)
"""


def at_a_terminal(project, *command, columns=120, **env):
    """The exit code, and all that the terminal was sent."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, columns))
    shown = b""
    with project.start(*command, stdin=theirs, stdout=theirs, stderr=theirs, env={"TERM": "xterm", **env}) as process:
        os.close(theirs)
        with suppress(OSError):
            while data := os.read(ours, 1 << 16):
                shown += data
    os.close(ours)
    return process.returncode, shown.decode()


def test_a_script_that_was_recorded_at_a_terminal_replays_without_one(project):
    project.write("agent.py", AGENT)
    for columns in (120, 60, 90):
        code, shown = at_a_terminal(project, "opentelemetry-instrument", "python", "agent.py", columns=columns)
        assert code == 0 and f"\x1b[32mapproved\x1b[0m\r\nTrue {columns}" in shown
    assert project.replay("--all", env={"NO_COLOR": 1, "COLUMNS": 70}).verdicts == ["exact"] * 3
    assert "input   argv=[]\n" in project.pramana("trace", "show").stdout


@pytest.mark.parametrize(("old", "new"), [('"green"', '"red"'), ("range(1, 4)", "(1, 3, 2)")])
def test_what_stays_on_the_screen_is_still_compared(project, old, new):
    project.write("agent.py", AGENT)
    at_a_terminal(project, "opentelemetry-instrument", "python", "agent.py")
    project.edit("agent.py", old, new)
    assert project.replay(expect=1).traces[0]["divergences"][0]["path"] == "stdout"


def test_a_script_that_was_recorded_without_a_terminal_replays_at_one(project):
    project.write("agent.py", AGENT)
    assert project.record().stdout.endswith("approved\nFalse 80\n")
    code, shown = at_a_terminal(project, "pramana", "replay", "last", "--", "python", "agent.py", FORCE_COLOR=1)
    assert code == 0 and "False 80" in shown


def test_an_older_trace_gets_the_terminal_that_it_is_replayed_at(project):
    older = "import pramana, pramana_proto.values.encode as encode\nencode.REVISION = 1\npramana.instrument()\n"
    project.write("agent.py", older + AGENT)
    at_a_terminal(project, "python", "agent.py", PYTHONHASHSEED=1)
    assert project.trace().input.tree() == {"argv": []}
    project.write("agent.py", AGENT)
    code, shown = at_a_terminal(project, "pramana", "replay", "last", "--", "python", "agent.py")
    assert code == 0 and "True 120" in shown
