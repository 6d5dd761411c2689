"""The manual's examples, links and options, taken from its pages."""

import re
import shutil
import signal
import textwrap
from dataclasses import dataclass
from functools import cache

import click
import httpx2
import jwt
import pytest

from pramana_cli.main import pramana
from pramana_proto.verify.command import _parser
from support.model import ScriptedModel
from support.project import BIN, Project
from support.servers import ROOT, Server, free_port

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
NOT_CODE = ("", "text", "json")  # sample output, diagrams and formats

# The blocks that are not run here, by page and by how they begin, each with what covers it.
LEFT_OUT = {
    ("README.md", "make demo"): "tests/test_demo.py",
    ("docs/collector.md", 'pip install ".[postgres]"'): "tests/collector/test_through_the_collector.py",
    ("docs/collector.md", "PRAMANA_TOKEN=$(cat token) pramana serve"): "tests/exporter/test_receiver.py",
    ("docs/evidence.md", "pip install protobuf"): "tests/evidence/test_end_to_end.py",
    ("docs/frameworks.md", "@agent.tool"): "tests/frameworks/test_pydantic_ai.py",
    ("docs/performance.md", "make bench"): "benchmarks/run.py",  # timed, so no test
    ("docs/servers.md", "opentelemetry-instrument uvicorn"): "tests/servers/test_requests.py",
    ("docs/servers.md", "PRAMANA_KEEP="): "tests/servers/test_requests.py",
    ("docs/viewing.md", "$ pramana ui"): "tests/cli/test_ui.py",
}
# The pages whose commands are run, each with what they must print.
SAYS = {
    "README.md": ["Where is my order?", "exact: ", "No finding in 1 trace", "OK run.bundle"],
    "docs/approving-a-change.md": ["PR-212", "No finding in 1 trace"],
    "docs/evidence.md": ["OK refund.bundle", "exact: ", "against the checkpoint"],
    "docs/privacy.md": ["matched on redacted values", "erased"],
    "docs/recording.md": ["tool refund", "exact: ", "billing"],
    "docs/replay.md": ["exact: ", "tests/checkout.baseline", "1 passed"],
    "docs/servers.md": ["exact: ", "No finding in 1 trace"],
    "docs/viewing.md": ["refund"],
}
OTHERS_OPTIONS = {"--workers", "--threads", "--preload", "--config", "--pdb", "--cov", "--check", "--page"}


@dataclass(frozen=True)
class Block:
    page: str
    language: str
    code: str

    @property
    def file(self):
        named = re.match(r"# (\S+\.py)\n", self.code)
        return named[1] if named and self.language == "python" else None

    @property
    def commands(self):
        if self.language == "console":
            return "\n".join(re.findall(r"^\$ (.*)", self.code, re.M))
        return self.code if self.language == "sh" else ""

    @property
    def left_out(self):
        return [key for key in LEFT_OUT if key[0] == self.page and self.code.startswith(key[1])]


def text_of(page):
    return (ROOT / page).read_text()


def prose_of(page):
    return FENCE.sub("", text_of(page))


BLOCKS = [Block(page, kind, textwrap.dedent(code)) for page in PAGES for kind, code in FENCE.findall(text_of(page))]


def test_every_block_is_run_or_named():
    code = [block for block in BLOCKS if block.language not in NOT_CODE and not block.left_out]
    assert [block for block in code if not (block.file or (block.commands and block.page in SAYS))] == []
    assert sorted(key for block in BLOCKS for key in block.left_out) == sorted(LEFT_OUT)
    assert [test for test in LEFT_OUT.values() if not (ROOT / test).exists()] == []
    assert 2 * len(BLOCKS) == sum(text_of(page).count("```") for page in PAGES)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The manual's files, and one trace of its agent with a baseline file."""
    project, model = Project(tmp_path_factory.mktemp("manual")), ScriptedModel()
    model.script = lambda seen: "Sorry about that. You are refunded."
    project.use(model)
    project.env["PYTEST_ADDOPTS"] = "-p no:langsmith_plugin -p no:hypothesispytest -p no:xdist"  # slow to load
    for block in BLOCKS:
        if block.file:
            project.write(block.file, block.code)
    project.record("My lamp is scratched.")
    project.pramana("baseline", "set", "tests/checkout.baseline", "last")
    yield project
    model.stop()


@pytest.fixture
def reader(project, recorded):
    shutil.copytree(recorded.path, project.path, dirs_exist_ok=True)
    project.env = dict(recorded.env)
    return project


def send_a_request(project):
    project.env["JWT_SECRET"] = secret = "0a1b2c3d4e5f60718293a4b5c6d7e8f9"
    port = free_port()
    command = [BIN / "opentelemetry-instrument", "uvicorn", "app:app", "--port", port]
    server = Server(command, [port], project.path / "server.log", cwd=project.path, env=project.environment())
    server.stop_signal = signal.SIGTERM
    headers = {
        "authorization": f"Bearer {jwt.encode({'sub': 'ada'}, jwt.Key.load(secret, 'HS256'))}",
        "traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
    }
    with server:
        reply = httpx2.post(f"http://127.0.0.1:{port}/orders/7", json={"question": "Hi"}, headers=headers, timeout=100)
    assert reply.json()["ticket"] == 1


@pytest.mark.parametrize("page", SAYS)
def test_a_page_s_commands_work_in_its_order(reader, page):
    if page == "README.md":
        shutil.rmtree(reader.path / ".pramana")
    if page == "docs/servers.md":
        send_a_request(reader)
    script = "\n".join(block.commands for block in BLOCKS if block.page == page and not block.left_out)
    said = reader.run("bash", "-e", "-o", "pipefail", "-c", f"exec 2>&1\n{script}").stdout
    assert [words for words in SAYS[page] if words not in said] == [], said
    assert "Traceback" not in said


def test_the_sample_instrumentor_catches_its_framework_s_tools(reader):
    framework = """
        class Tool:
            def __init__(self, function):
                self.name, self.function = function.__name__, function

            def invoke(self, arguments):
                return self.function(**arguments)
    """
    agent = """
        import os, sys
        sys.path.append("site-packages")
        from instrumentors.acme import AcmeInstrumentor
        AcmeInstrumentor().instrument()
        from acme.tools import Tool

        def process(of):
            return of, os.getpid()

        print(Tool(process).invoke({"of": "the tool"}))
    """
    reader.write("site-packages/acme/tools.py", framework)
    reader.write("agent.py", agent)
    printed = reader.record().stdout
    replayed = reader.replay()
    assert (replayed.verdicts, replayed.traces[0]["served"], replayed.stdout) == (["exact"], 1, printed)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"]({page}) |" not in text_of("README.md")] == []


@cache
def options_by_command():
    found = {"pramana-verify": set(_parser()._option_string_actions), "pytest": {"--pramana-record"}}

    def add(name, command):
        context = click.Context(command)
        found[name] = {word for option in command.get_params(context) for word in option.opts + option.secondary_opts}
        for inner in command.list_commands(context) if isinstance(command, click.Group) else ():
            add(f"{name} {inner}", command.get_command(context, inner))

    add("pramana", pramana)
    return found


@pytest.mark.parametrize("page", PAGES)
def test_options_exist_and_belong_to_the_command_that_they_are_shown_with(page):
    commands, unknown = options_by_command(), []
    shown = re.findall(r"`([^`]+)`", prose_of(page))
    shown += [line for block in BLOCKS if block.page == page for line in block.code.replace("\\\n", "").splitlines()]
    for piece in (piece for text in shown for piece in " ".join(text.split()).split(" # ")):
        named = [
            name for name in commands if re.search(rf"(^| ){name} ", piece) or f"pramana {piece}".startswith(f"{name} ")
        ]
        name = max(named, key=len)
        known = OTHERS_OPTIONS.union(*commands.values()) if name == "pramana" else commands[name]
        unknown += [(option, piece) for option in re.findall(r"(?<![\w-])--\w[\w-]*", piece) if option not in known]
    assert unknown == []


def test_variables_exist():
    folders = ("proto", "exporter", "instrumentation", "replayer", "collector-config", "tests", "benchmarks")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".yaml")]
    source = "".join(file.read_text() for file in files if file.name != "test_manual.py")
    mentioned = {name for page in PAGES for name in re.findall(r"\b(?:PRAMANA|COLLECTOR)_[A-Z_]+", text_of(page))}
    assert {name for name in mentioned if not re.search(rf"\b{name}\b", source)} == set()
