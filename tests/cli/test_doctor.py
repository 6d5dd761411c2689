import re
from contextlib import closing

import pytest

from pramana_exporter.spool import REMOTE, SpoolFile, frame, set_aside
from pramana_proto.trace import read_trace
from pramana_replayer.checks import Level
from pramana_replayer.checks.replayability import replayability
from pramana_replayer.checks.storage import storage
from pramana_replayer.checks.variables import KNOWN, misspelled, variables
from support.pipeline import Receiver
from support.servers import ROOT, free_port
from support.traces import TraceBuilder, refunds


def failures(done):
    return [line for line in done.stdout.splitlines() if line.startswith("FAIL")]


def test_a_fresh_install_is_healthy_and_nothing_is_created(project):
    project.write("app/agents.py", "raise SystemExit('the application was run')")
    done = project.pramana("doctor", env={"PYTHONPATH": "app"})
    assert "each seam is in place" in done.stdout
    topics = [line[6:19].strip() for line in done.stdout.splitlines() if line.startswith("ok")]
    assert topics == [
        *("version", "entry points", "names", "network block", "trial", "libraries", "store", "endpoint", "spool")
    ]
    assert list(project.path.rglob("*.*")) == [project.path / "app/agents.py"]


def test_each_fault_of_an_installation_is_named(project):
    project.write("site-packages/pramana_sdk-0.0.19.dist-info/METADATA", "Name: pramana-sdk\nVersion: 0.0.19\n")
    project.write("site-packages/wrapt-1.0.dist-info/METADATA", "Name: wrapt\nVersion: 1.0\n")
    project.write("pramana.py", "")
    project.write("store/traces.db", "not a database, by a long way")
    env = {"PYTHONPATH": project.path / "site-packages", "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "redis, pramana"}
    env |= {"PRAMANA_STORE": "store", "PRAMANA_ENDPOINT": f"127.0.0.1:{free_port()}", "PRAMANA_SPOOL": "pramana.py/x"}
    found = failures(project.pramana("doctor", env=env, expect=1))
    said = ["switches off", "pramana_sdk", "pramana.py in", "not recorded", "1.0 is installed", "not a database"]
    said += ["127.0.0.1", "set PRAMANA_SPOOL"]
    assert len(found) == len(said)
    assert [words for words, line in zip(said, found, strict=True) if words not in line] == []


@pytest.mark.parametrize(
    ("name", "value", "found"),
    [
        ("PRAMANA_REDACTOR", "a:b", [(Level.FAIL, "the variable is PRAMANA_REDACT")]),
        ("pramana_store", "traces", [(Level.FAIL, "the variable is PRAMANA_STORE")]),
        ("PRAMANA_TOOLS", "shop.refund, shpo:refund", [(Level.FAIL, "not module:"), (Level.NOTE, "no module shpo")]),
        ("PRAMANA_RUNS", "shop : handle; ./shop.py:handle json:loads __main__:main", []),
    ],
)
def test_a_mistake_in_a_variable_is_named(project, monkeypatch, name, value, found):
    project.write("shop.py", "raise SystemExit('the application was run')")
    monkeypatch.chdir(project.path)
    monkeypatch.setenv(name, value)
    for check, (level, said) in zip(variables(), found, strict=True):
        assert check.level is level and said in check.text


def test_the_manuals_variables_are_known_and_no_internal_one_passes_for_a_slip(monkeypatch):
    def named(*files):
        return {name for file in files for name in re.findall(r"PRAMANA_([A-Z_]+)", file.read_text())}

    assert named(ROOT / "docs/reference.md") == set(KNOWN)
    for name in named(*ROOT.glob("[!.]*/pramana*/**/*.py")) - {*KNOWN, "REDACTOR"}:
        monkeypatch.setenv(f"PRAMANA_{name}", "1")
    assert list(misspelled()) == []


def test_record_names_a_misspelled_variable(project):
    said = project.pramana("record", "python", "-c", "", env={"PRAMANA_REDACTOR": "a:b"}).stderr
    assert said.startswith("pramana: PRAMANA_REDACTOR has no effect")


def test_a_live_endpoint_and_the_spools_backlog(tmp_path, project):
    with Receiver(project, tmp_path / "theirs") as receiver:
        for protocol in ("grpc", "http/protobuf"):
            settings = receiver.settings(protocol, tmp_path / "ours")
            assert [check.level for check in storage(settings)] == [Level.OK] * 3
        with closing(SpoolFile.create(settings.spool, REMOTE)) as file:
            file.write(frame(refunds().entries[0]))
        assert "from ended processes: run `pramana flush`" in list(storage(settings))[2].text
        set_aside(settings.spool, refunds().entries)
        assert list(storage(settings))[2].level is Level.FAIL


@pytest.mark.parametrize(
    ("trace", "level", "said"),
    [
        (TraceBuilder().add("gap", detail="a value of type Lock").close(), Level.FAIL, "a value of type Lock"),
        (TraceBuilder(), Level.FAIL, "has no end"),
        (refunds(redactor="private:scrub"), Level.FAIL, "PRAMANA_REDACT=private:scrub"),
        (refunds(kind="linked", link="0" * 32), Level.FAIL, "no start of its own"),
        (refunds(), Level.NOTE, "without PYTHONHASHSEED"),
        (refunds(python="3.99.0"), Level.NOTE, "Python 3.99.0"),
        (TraceBuilder().add("note", name="network", detail="db.internal").close(), Level.NOTE, "db.internal"),
        (refunds(kind="asgi"), Level.NOTE, "auth and state reads"),
    ],
)
def test_what_stands_in_a_replays_way_is_named(trace, level, said):
    checks = list(replayability(read_trace(trace.id, trace.entries), "ref"))
    assert [check.level for check in checks if said in check.text] == [level]
    assert (checks[-1].topic == "command") == (level is Level.NOTE)


def test_the_command_that_it_gives_for_a_trace_replays_it(project):
    project.write(
        "agent.py",
        """
        import threading, pramana
        @pramana.run
        def handle(order, lock):
            return pramana.tool(lambda: order)()
        if __name__ == "__main__":
            handle("A", threading.Lock())
        """,
    )
    project.record()
    lines = project.pramana("doctor", "last").stdout.splitlines()
    assert "lock could not be recorded" in lines[1]
    assert project.run(*lines[-1].split()[2:]).stderr.startswith("exact")
    assert "names no trace" in project.pramana("doctor", "nothing", expect=2).stderr


def test_the_command_for_a_script_in_a_folder_has_that_folder(project):
    project.write("src/agent.py", "import pramana\npramana.tool(lambda: 1)()")
    project.record(script="src/agent.py")
    assert project.pramana("doctor", "last").stdout.endswith(" -- python src/agent.py\n")
