"""Paths, refs, files and mistakes as people make them, through the installed commands."""

import json
import os
import subprocess

import pytest

from support.project import Project
from support.servers import Server, free_port

SCRIPT = "mon agent é.py"
AGENT = """
    import pramana

    @pramana.tool
    def line(number):
        return f"{number} remboursé ✅" * 100

    for number in range(20):
        print(line(number))
"""
PARTS = """
    import functools

    import pramana

    LIMIT = 3

    def handle(question):
        return len(None)

    run = pramana.run(handle)
    configured = functools.wraps(handle)(lambda: handle("from a decorator"))
"""
RUN = ("--", "python", SCRIPT)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With one trace, a key and a bundle, all under awkward names."""
    project = Project(tmp_path_factory.mktemp("typed") / "Mes Données" / "dépôt (2)")
    project.env["PRAMANA_STORE"] = " enregistré ici/n° 1?#% "
    project.write(SCRIPT, AGENT)
    project.trace_id = project.pramana("record", *RUN).stderr.split()[-1]
    project.pramana("keys", "init", "--out", "clés/ma clé")
    project.pramana("export", " Last ", "--key", "clés/ma clé.key", "--out", "~pièce jointe.bundle")
    return project


def test_spaces_accents_and_capitals(project):
    assert (project.path / "enregistré ici/n° 1?#%/traces.db").is_file()
    project.pramana("baseline", "set", "Caisse  Été", f" {project.trace_id[:8].upper()} ")
    reports = ("--report", "mes rapports/été.HTML", "--report", "mes rapports/été.xml")
    assert project.replay("caisse e\u0301te\u0301 ", *reports, *RUN).verdicts == ["exact"]
    for report in reports[1::2]:
        assert SCRIPT in (project.path / report).read_text()
    assert [trace["name"] for trace in project.traces("--since", "An hour ago", "--until", "Today")] == [SCRIPT]


def test_keys_as_windows_saves_them(project):
    def resaved(name, text):
        (project.path / name).write_text(f"\n{text}\n", encoding="utf-8-sig", newline="\r\n")
        return name

    private = resaved("windows.key", (project.path / "clés/ma clé.key").read_text())
    public = resaved("windows.pub", (project.path / "clés/ma clé.pub").read_text())
    key_set = resaved("windows.json", project.pramana("keys", "publish", public).stdout)
    project.pramana("export", "last", "--key", private, "--out", "windows.bundle")
    assert project.run("pramana-verify", "windows.bundle", "--pubkey", key_set).stdout.startswith("OK")


def test_text_that_the_locale_cannot_write_is_escaped(project):
    with project.start(
        "pramana", "trace", "show", "last", env={"PYTHONIOENCODING": "cp1252"}, stdout=subprocess.PIPE
    ) as shown:
        assert "remboursé \\u2705" in shown.stdout.read().decode("cp1252")
    assert shown.returncode == 0


def test_a_drawing_is_ascii_where_the_locale_has_nothing_else(project):
    drawn = project.pramana("trace", "show", "--view", "timeline", env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "# model  = tool" in drawn and "\\u2" not in drawn


def test_a_list_that_is_empty_says_why(project):
    assert "none has the name '?'" in project.pramana("trace", "list", "--name", "\udcff").stderr
    elsewhere = project.pramana("trace", "list", "--since", "1d", env={"PRAMANA_STORE": "typo"}).stderr
    assert elsewhere.startswith(f"no trace yet in {project.path / 'typo'}")


def test_a_stdout_that_is_closed_or_full(project):
    assert project.run("sh", "-c", "pramana trace list >&-").stderr == ""
    full = project.run("sh", "-c", "pramana trace list >/dev/full", expect=2)
    assert full.stderr == "pramana: No space left on device\n"


def into_a_closed_pipe(project, *command):
    reader, writer = os.pipe()
    os.close(reader)
    with project.start(*command, stdout=writer, stderr=subprocess.PIPE, text=True) as process:
        os.close(writer)
        return process.stderr.read(), process.wait()


def test_a_closed_pipe_is_no_error_to_report(project):
    assert into_a_closed_pipe(project, "pramana", "trace", "show", "last") == ("", 1)
    verify = ("pramana-verify", "./~pièce jointe.bundle", "--pubkey", "clés/ma clé.pub")
    assert into_a_closed_pipe(project, *verify) == ("", 1)


def test_a_closed_pipe_does_not_change_a_verdict(project):
    said, code = into_a_closed_pipe(project, "pramana", "replay", "last", *RUN)
    assert (said.split(":")[0], code) == ("exact", 0)


@pytest.mark.parametrize(
    ("arguments", "env", "code", "cause"),
    [
        (("trace", "list"), {"PRAMANA_STORE": SCRIPT}, 2, "é.py is a file, and PRAMANA_STORE takes a folder"),
        (("record", *RUN), {"PRAMANA_STORE": f"{SCRIPT}/store"}, 2, "é.py is a file, and PRAMANA_STORE takes"),
        (("trace", "list"), {"PRAMANA_STORE": "corrupt"}, 1, "traces.db: file is not a database"),
        (("trace", "show", "last"), {"PRAMANA_STORE": "cut short"}, 1, "malformed"),
        (("audit",), {"PRAMANA_STORE": "rotten"}, 1, "traces.db: the file is damaged"),
        (("trace", "show", "lats"), {}, 2, "'lats' names no trace"),
        (("trace", "list", "--sinse", "1d"), {}, 2, "--sinse"),
        (("trace", "list", "--limit", "9" * 30), {}, 2, "(see `pramana trace list --help`)"),
        (("trace", "list", "--since", "1d", "--until", "2d"), {}, 2, "--since 1d is later than --until 2d"),
        (("replay", "--tool", "Line", *RUN), {}, 2, "none has the tool 'Line', and the store has 'line'"),
        (("model_diff",), {}, 2, "did you mean `pramana model-diff`?"),
        (("verify", "run.bundle"), {}, 2, "did you mean `pramana-verify`?"),
        (("model-diff", "last", *RUN, "--fail-on=behavioural"), {}, 2, "--fail-on stands after the `--`"),
        (("export", "last", "--out", "-"), {}, 2, "cannot use a pipe"),
        (("prune", "--older-than", "6M"), {}, 2, "minutes or months"),
        (("replay", "last", "--", "python", "agnet.py"), {}, 2, "there is no file 'agnet.py'"),
        (("record", SCRIPT), {}, 2, "put `python` before it"),
        (("record", "--", "python agent.py"), {}, 2, "leave out the quotes, as in `-- python agent.py`"),
        (("replay", "last", "--", "python", "parts.py -v", "a b"), {}, 2, "as in `-- python parts.py -v 'a b'`"),
        (("record", "--", "DEBUG=1", "python", SCRIPT), {}, 2, "set DEBUG before `pramana`"),
        (("replay", "last", "--entry", "parts:handle"), {}, 2, f"instead, such as `-- python '{SCRIPT}'`"),
        (("replay", "last", "--entry", "parts:run"), {}, 2, "is of a whole script"),
        (("replay", "last", "--entry", "parts:LIMIT"), {}, 2, "parts:LIMIT is of type int"),
        (("replay", "last", "--entry", ".parts:handle"), {}, 2, "a module's whole name"),
        (("baseline", "set", "tests/", "last"), {}, 2, "give its name, such as tests/agent.baseline"),
        (("replay", "corrupt/", *RUN), {}, 2, "as in corrupt/*.baseline"),
        (("checkpoint", "--key", "clés/ma clé.key", "--out", "kept/"), {}, 2, "'kept/' names a folder"),
        (("keys", "init", "--out", "keys/"), {}, 2, "'keys/' names a folder"),
        (("keys", "publish", "~nobody-here/a.pub"), {}, 2, "No such file"),
        (("keys", "publish", "comma.json"), {}, 2, "being invalid JSON"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_cause(project, arguments, env, code, cause):
    project.write("corrupt/traces.db", "not a database " * 100)
    project.write("parts.py", PARTS)
    project.write("comma.json", '{"keys": [],}')
    database = (project.path / project.env["PRAMANA_STORE"].strip() / "traces.db").read_bytes()
    project.write("cut short/traces.db", "").write_bytes(database[:10_000])
    project.write("rotten/traces.db", "").write_bytes(database.replace(b"CREATE TABLE", b"CREATE \xa8ABLE"))
    done = project.pramana(*arguments, env=env, expect=code)
    [line] = done.stderr.splitlines()
    assert line.startswith("pramana: ") and cause in line and not done.stdout


def test_an_entry_whose_decorator_gives_the_arguments_is_run_and_its_own_error_shown(project):
    project.write("parts.py", PARTS)
    assert "has no len()" in project.pramana("replay", "last", "--entry", "parts:configured", expect=1).stderr


def test_a_report_replaces_only_an_earlier_report(project, tmp_path):
    theirs = {
        "README.md": "## Pramana\n",
        "package.json": '{\n  "id": "shop"\n}',
        "junit.xml": '<?xml version="1.0"?><testsuites><testsuite name="pytest"/></testsuites>',
        "index.html": "<!doctype html><title>Shop</title>",
    }
    for name, text in theirs.items():
        (tmp_path / name).write_text(text)
        refused = project.pramana("replay", "last", "--report", tmp_path / name, *RUN, expect=2)
        assert "is no Pramana report" in refused.stderr and (tmp_path / name).read_text() == text
    reports = [f"--report={tmp_path / 'new' / name}" for name in theirs]
    project.pramana("replay", "last", *reports, *RUN)
    compared = project.pramana("model-diff", "last", *reports, *RUN)
    assert "change_id" in json.loads((tmp_path / "new/package.json").read_text()), compared.stderr
    project.pramana("replay", "last", *reports, *RUN)
    assert json.loads((tmp_path / "new/package.json").read_text())["counts"]["exact"] == 1


def test_a_comparison_given_for_a_trace_is_called_one(project, tmp_path):
    project.pramana("model-diff", "last", "--report", tmp_path / "diff.json", *RUN)
    comparison = json.loads((tmp_path / "diff.json").read_text())["id"]
    said = project.pramana("trace", "show", comparison[:12], expect=2).stderr
    assert "names a comparison, not a trace: `pramana ui` shows it" in said


def test_integers_past_64_bits_are_shown_in_decimal(tmp_path):
    project = Project(tmp_path)
    project.write("agent.py", "import pramana\npramana.tool(lambda n: {-n: 10**5000})(2**70)\n")
    project.record()
    shown = project.pramana("trace", "show", "--json").stdout
    assert f'"-{2**70}": "1{"0" * 5000}"' in shown and "0x" not in shown
    project.edit("agent.py", "2**70", "7")
    assert f'recorded "{2**70}", now 7' in project.replay(expect=1).stderr


def test_endpoints_with_and_without_a_scheme_or_path(project):
    address = f"127.0.0.1:{free_port()}"
    spellings = (address, f" HTTP://{address}/ ", f"{address}/v1/traces")
    received = {"PRAMANA_STORE": "reçu"}
    with Server(
        ["pramana", "serve", "--http", address],
        [int(address.partition(":")[2])],
        project.path / "serve.log",
        cwd=project.path,
        env=project.environment(received),
    ):
        for typed in spellings:
            assert not project.record(script=SCRIPT, env={"PRAMANA_ENDPOINT": typed}).stderr
    listed = json.loads(project.pramana("trace", "list", "--json", env=received).stdout)
    assert [trace["status"] for trace in listed] == ["complete"] * len(spellings)
