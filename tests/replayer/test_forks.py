"""A fork gives the verdict that a fresh process would, also where the first trace shows no difference."""

import sqlite3
import sys
from contextlib import closing

import pytest

from support import comparing
from support.comparing import model_diff, playing, refund

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="this system takes a process for each trace")
AGENT = """
import os, sys, pramana
{before}
import lib

@pramana.tool
def refund(amount):
    return amount

@pramana.run
def handle(n):
    {inside}
    return refund(n and lib.rate())

if __name__ == "__main__":
    for n in sys.argv[1:]:
        handle(int(n))
"""
COUNTED = "with open('imports.log', 'a') as log: log.write('.')\n"
RATE = "def rate(): return RATE\n"
NATIVE = "import ctypes\nRATE = 3 if ctypes.CDLL(None).getenv(b'LIB_MODE') else 2\n"


def install(project, **modules):
    for name, text in modules.items():
        project.write(f"site-packages/{name}.py", text)
    project.env |= {"PYTHONPATH": project.path / "site-packages", "PYTHONDONTWRITEBYTECODE": "1"}


def agent(project, before="", inside=""):
    project.write("agent.py", AGENT.format(before=before, inside=inside))


def verdicts(project):
    return project.replay("--all", "--entry", "agent:handle", expect=None).verdicts


@pytest.mark.parametrize(
    ("lib", "before"),
    [
        ("from base import RATE\n", "import base; base.RATE = 3"),
        ("import decimal\nRATE = decimal.getcontext().prec\n", "import decimal; decimal.getcontext().prec = 5"),
        (NATIVE, "os.environ['LIB_MODE'] = 'on'"),
        ("RATE = 2\n", "sys.path.insert(0, os.path.abspath('newer/site-packages'))"),
        ("import os\nRATE = int(os.environ.setdefault('RATE', '2'))\n", "os.environ.setdefault('RATE', '3')"),
    ],
    ids=["patch", "setting", "variable read in C", "path", "variable that both set"],
)
def test_what_the_agent_sets_up_before_an_import_reaches_the_library(project, lib, before):
    install(project, lib=lib + RATE, base="RATE = 2")
    project.write("newer/site-packages/lib.py", "RATE = 3\n" + RATE)
    agent(project)
    project.record(0, 1, 2)
    agent(project, before)
    assert verdicts(project) == ["exact", "diverged", "diverged"]


@pytest.mark.parametrize(
    ("lib", "module"),
    [
        ("RATE = 2\n" + RATE, "plugin"),
        ("import xml\ndef rate(): return xml.dom.Node.TEXT_NODE", "xml.dom"),
        ("import sys\ndef rate(): return 2 + ('wave' in sys.modules)", "wave"),
    ],
    ids=["plugin", "submodule", "looked for"],
)
def test_an_import_that_only_the_first_trace_makes_is_not_there_for_the_others(project, lib, module):
    install(project, lib=lib, plugin="import lib\nlib.RATE = 3")
    agent(project, inside=f"import {module}")
    project.record(0, 1, 2)
    agent(project, inside=f"if n == 0: import {module}")
    assert verdicts(project) == ["exact", "diverged", "diverged"]


def test_a_library_that_reads_variables_or_the_clock_is_shared_and_sets_its_own_only_on_import(project):
    lib = "import os, time\nRATE, BEGAN = int(os.environ['RATE']), time.time()\nos.environ['LOADED'] = 'yes'\n"
    install(project, lib=COUNTED + lib + RATE)
    agent(project, "os.environ['RATE'] = '3'; assert 'LOADED' not in os.environ", "assert os.environ['LOADED']")
    project.record(*range(5))
    (project.path / "imports.log").unlink()
    assert verdicts(project) == ["exact"] * 5
    assert (project.path / "imports.log").read_text() == "..."  # the first trace, and two servers to tell the clock


def test_watching_imports_runs_none_of_a_librarys_code_and_needs_no_working_folder(project):
    lib = """
        class Unhashable(type):
            def __eq__(cls, other): return cls is other
        class Lazy(metaclass=Unhashable):
            @property
            def __dict__(self): loaded.append(1)
        loaded, settings = [], Lazy()
        def rate(): return 2 + len(loaded)
    """
    install(project, lib=lib)
    agent(project, inside="os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone'); import wave; os.chdir('..')")
    project.record(0, 1, 2)
    assert verdicts(project) == ["exact"] * 3


def test_a_library_that_took_connect_on_import_still_gets_a_copy_of_the_database(project):
    write = "with connect('shop.db') as db: db.execute('insert into log values (1)')"
    install(project, lib=f"from sqlite3 import connect\ndef rate():\n    {write}\n    return 2")
    agent(project)
    with closing(sqlite3.connect(project.path / "shop.db")) as db:
        db.execute("create table log (line)")
        project.record(0, 1, 2)
        assert verdicts(project) == ["exact"] * 3
        assert db.execute("select count(*) from log").fetchall() == [(2,)]


def test_what_a_library_prints_at_exit_is_part_of_the_result(project):
    install(project, lib="import atexit\nlines = []\natexit.register(lambda: print(*lines, end=''))")
    project.write("agent.py", "import sys, lib, pramana\npramana.tool(lambda: 1)()\n# then")
    for n in range(3):
        project.record(n)
    project.edit("agent.py", "# then", "lib.lines += ['denied'] * int(sys.argv[1])")
    assert project.replay("--all", expect=1).verdicts == ["exact", "diverged", "diverged"]


def test_a_comparison_finds_what_a_fresh_process_would_and_counts_the_calls_of_a_fork_it_gave_up(project, model):
    install(project, lib="CAP = 5", plugin="import lib\nlib.CAP = 100")
    project.use(model)
    model.script = playing(lambda *_: [[refund(20)]])
    capped = comparing.AGENT.replace('(**json.loads(call["function"]["arguments"]))', '("A", min(20, lib.CAP))')
    project.write("agent.py", capped.replace("    messages = [", "    import lib, plugin\n    messages = ["))
    project.record(0, 1, 2)
    project.edit("agent.py", "import lib, plugin", "import lib\n    if ticket == '0': import plugin")
    done = model_diff(project, "--all", "--fail-on", "behavioural", expect=5)
    assert done.titles == [[], ["refund.amount changed"], ["refund.amount changed"]]
    assert [trace["live"]["calls"] for trace in done.traces] == [2, 3, 1]
