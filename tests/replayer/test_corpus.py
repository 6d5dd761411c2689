import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pramana_replayer.jobs.corpus import Pace
from pramana_replayer.traces.refs import Selected
from support.servers import eventually

forks = pytest.mark.skipif(sys.platform != "linux", reason="this system takes a process for each trace")
NOTE = "import os\nwith open('imports.log', 'a') as log: log.write(f'{__name__} {os.getpid()}\\n')\n"
AGENT = f"""{NOTE}
import sys, time
import pramana
# before
import lib

@pramana.tool
def refund(amount):
    return amount

@pramana.run
def handle(n):
    # first
    return refund(lib.rate(n) * n)

if __name__ == "__main__":
    for n in sys.argv[1:]:
        handle(int(n))
"""


def library(project, name, text=""):
    project.write(f"site-packages/{name}.py", NOTE + text)
    project.env |= {"PYTHONPATH": project.path / "site-packages", "PYTHONDONTWRITEBYTECODE": "1"}


def recorded(project, count=5, before="", lib="def rate(n): return 2"):
    library(project, "lib", lib)
    project.write("agent.py", AGENT.replace("# before", before))
    project.record(*range(count))
    (project.path / "imports.log").unlink()


def imports(project, module):
    """How many processes have imported it since the recording."""
    return sum(line.split()[0] == module for line in (project.path / "imports.log").read_text().splitlines())


def replay_all(project, *arguments, **options):
    return project.replay("--all", *arguments, "--entry", "agent:handle", **options)


@forks
@pytest.mark.parametrize(
    "target", [["--entry", "agent:handle"], ["--", "python", "-m", "agent", "9"]], ids=["entry", "module"]
)
def test_libraries_are_imported_once_for_all_forks_and_the_agent_in_each(project, target):
    recorded(project)
    done = project.replay("--all", *target)
    assert done.verdicts == ["exact"] * 5
    assert done.stderr == "5 traces: 5 exact\n"
    assert [trace["id"] for trace in done.traces] == [trace["id"] for trace in reversed(project.traces())]
    assert imports(project, "lib") == 2  # by the first trace, and by the server
    assert imports(project, "agent") + imports(project, "__main__") == 5


@forks
def test_each_script_gets_its_arguments_input_output_and_hash_seed(project):
    library(project, "lib")
    project.write(
        "agent.py",
        """
        import sys, lib, pramana
        echo = pramana.tool(lambda *words: words)
        assert sys.gettrace() is None
        print(echo(sys.argv[1], input(), hash("seed")))
        sys.exit(int(sys.argv[1]) % 2)
        """,
    )
    for n in range(6):
        project.record(n, stdin=f"line {n}\n", env={"PYTHONHASHSEED": 1 + n // 3}, expect=n % 2)
    (project.path / "imports.log").unlink()
    done = project.replay("--all")
    assert done.verdicts == ["exact"] * 6
    assert [f"'{n}', 'line {n}'" in trace["output"] for n, trace in enumerate(done.traces)] == [True] * 6
    assert imports(project, "lib") == 4
    assert done.stdout == ""


@pytest.mark.parametrize(
    "arguments", [["--no-fork", "--entry", "agent:handle"], ["--", "sh", "-c", "python agent.py 0"]]
)
def test_other_commands_and_no_fork_take_a_process_for_each_trace(project, arguments):
    recorded(project, 3)
    assert project.replay("--all", *arguments).verdicts == ["exact"] * 3
    assert imports(project, "lib") == 3


@forks
def test_libraries_that_depend_on_the_agent_or_leave_something_behind_are_not_shared(project):
    unfit = {
        "imports_the_agents": "import settings",
        "imports_that": "import imports_the_agents",
        "starts_thread": "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "keeps_file": "file = open(__file__)",
        "prints": "print('hello')",
    }
    for name, text in unfit.items():
        library(project, name, text + "\n")
    project.write("settings.py", NOTE)
    recorded(project, 4, f"import {', '.join(unfit)}")
    project.edit("agent.py", "# first", "assert len(os.listdir('/proc/self/task')) > 1")
    done = replay_all(project)
    assert done.verdicts == ["exact"] * 4
    assert all("hello" in trace["output"] for trace in done.traces)
    assert [imports(project, name) for name in ("agent", "settings")] == [4, 4]
    assert imports(project, "lib") == 3  # the first trace, a server that found these out, and one without them


@forks
def test_a_fork_has_no_network_and_the_same_divergence_is_confirmed_once(project):
    recorded(project)
    probe = "import ctypes; assert ctypes.CDLL(None).socket(2, 1, 0) == -1; n += n > 0"
    project.edit("agent.py", "# first", probe)
    done = replay_all(project, expect=1)
    assert done.verdicts == ["exact", *["diverged"] * 4]
    assert [trace["divergences"][0]["new"] for trace in done.traces[1:]] == [4, 6, 8, 10]
    assert imports(project, "agent") == 6
    assert "5 traces: 1 exact, 4 diverged\n      4  " in done.stderr


def test_a_crash_a_hang_and_a_damaged_trace_do_not_stop_the_rest(project):
    recorded(project, 6)
    hang = "import subprocess; open('sleeper', 'a').write(f\"{subprocess.Popen(['sleep', '100']).pid} \"); os.wait()"
    project.edit("agent.py", "# first", f"if n == 1: os.abort()\n    if n == 2: {hang}")
    with project.store() as store:
        store.database.query("UPDATE segments SET data = x'00' WHERE trace_id = ?", (project.traces()[2]["id"],))
    done = replay_all(project, "--jobs", 2, "--timeout", "10s", expect=1)
    assert done.verdicts == ["exact", "diverged", "diverged", "diverged", "exact", "exact"]
    reasons = [trace["divergences"][0]["reason"] for trace in done.traces[1:4]]
    assert ["exit code -6" in reasons[0], "time limit" in reasons[1], "verification" in reasons[2]] == [True] * 3
    eventually(lambda: not any(map(is_running, (project.path / "sleeper").read_text().split())))


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
@forks
def test_an_interrupt_keeps_what_was_finished_and_leaves_no_process(project, number):
    recorded(project)
    project.edit("agent.py", "# first", "if n == 3: open('stuck', 'w').close(); __import__('signal').pause()")
    reports = ["--report", "r.json", "--report", "r.xml"]
    with project.start(
        "pramana", "replay", "--all", *reports, "--entry", "agent:handle", stderr=subprocess.PIPE
    ) as run:
        eventually((project.path / "stuck").exists)
        run.send_signal(number)
        said = run.stderr.read().decode()
    pids = [line.split()[1] for line in (project.path / "imports.log").read_text().splitlines()]
    eventually(lambda: not any(map(is_running, pids)))
    if number != signal.SIGKILL:
        assert (run.returncode, said) == (130, "5 traces: 3 exact, 2 not run\n")
        report = json.loads((project.path / "r.json").read_text())
        assert (len(report["traces"]), report["not_run"]) == (3, 2)
        assert ElementTree.parse(project.path / "r.xml").getroot().get("errors") == "1"


def test_shards_part_the_corpus_by_id_alone():
    chosen = [Selected(f"{n * 0x9E3779B97F4A7C15:032x}", None) for n in range(300)]
    shares = [Pace(shard=(which, 3)).share(chosen) for which in (1, 2, 3)]
    assert sorted(selected.id for share in shares for selected in share) == sorted(selected.id for selected in chosen)
    assert min(map(len, shares)) > 70
    assert Pace(shard=(2, 3)).share(chosen[100:]) == [selected for selected in shares[1] if selected in chosen[100:]]


def test_shards_together_replay_each_trace_once_and_an_empty_one_passes(project):
    recorded(project, 2)
    shards = [replay_all(project, "--shard", f" {which} / 3") for which in (1, 2, 3)]
    assert sorted(t["id"] for shard in shards for t in shard.traces) == sorted(t["id"] for t in project.traces())
    assert "0 traces\n" in [shard.stderr for shard in shards]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--shard", "0/2"], "--shard takes I/N"),
        (["--timeout", "soon"], "--timeout takes a time"),
        (["--report", "out.txt"], "must end in one of .json"),
        (["--report", "agent.py/out.json"], "cannot be written"),
    ],
)
def test_a_mistaken_option_is_refused_before_anything_runs(project, arguments, said):
    project.write("agent.py", "")
    done = project.pramana("replay", "--all", *arguments, "--entry", "agent:handle", expect=2)
    assert said in done.stderr
    assert done.stderr.count("\n") == 1


def test_an_entry_that_does_not_exist_ends_the_corpus_at_once(project):
    recorded(project)
    done = project.replay("--all", "--entry", "agent:handel", expect=2)
    assert done.stderr == "pramana: the module agent has no handel\n"
    assert imports(project, "agent") == 1


def test_a_terminal_shows_a_bar_with_divergences_above_it(project):
    recorded(project, 3)
    project.edit("agent.py", "# first", "n += n == 1")
    ours, theirs = pty.openpty()
    command = "pramana", "replay", "--all", "--entry", "agent:handle"
    with project.start(*command, stderr=theirs, env={"TERM": "xterm", "NO_COLOR": "1"}), open(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := screen.read(4096):
                shown += piece
    assert b"3/3 traces" in shown
    assert b"\x1b[2Kdiverged: " in shown  # the bar's line is cleared first
    assert b"3 traces: 2 exact, 1 diverged" in shown


def test_naming_functions_leaves_no_tracer_on_and_certificates_are_there_when_used(project):
    project.write(
        "agent.py",
        """
        import ssl, sys, certifi
        def count():
            return ssl.create_default_context(cafile=certifi.where()).cert_store_stats()["x509_ca"]
        def handle():
            assert sys.gettrace() is None and count() > 0
        """,
    )
    project.write("main.py", "import agent; agent.handle()")
    project.record(script="main.py", env={"PRAMANA_RUNS": "agent:handle"})
    assert project.replay("last", "--entry", "agent:handle").verdicts == ["exact"]
