from xml.etree import ElementTree

AGENT = """
import os, time, httpx2, pramana

@pramana.tool
def refund(amount):
    with open("ran.log", "a") as log:
        log.write(f"{amount}\\n")
    return amount

@pramana.run
def handle(amount):
    request = {"model": "m", "messages": [{"role": "user", "content": f"It is {time.time()}"}]}
    httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=request, verify=False)
    return refund(amount)
"""
TESTS = """
import pytest
from agent import handle, refund

@pytest.fixture
def anyio_backend():
    return "asyncio"

@pytest.fixture
def opened():
    return refund(1)

@pytest.mark.pramana
@pytest.mark.xfail(reason="not an excuse for a divergence")
def test_sync(opened):
    try:
        assert handle(20) == 20
    except BaseException:
        pass

class TestAsync:
    @pytest.mark.pramana
    @pytest.mark.anyio
    @pytest.mark.parametrize("amount", [pytest.param(30, id="a/b")])
    async def test_it(self, amount):
        assert handle(amount) == 30
"""


def outcomes(project, *arguments, expect=0):
    """Each test's failure or skip by name, or "" if it passed."""
    env = {"PYTHONDONTWRITEBYTECODE": 1, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}  # the frameworks bring slow ones
    project.run("pytest", "-p", "pramana", "-p", "anyio", "--junitxml=out.xml", *arguments, expect=expect, env=env)
    cases = ElementTree.parse(project.path / "out.xml").iter("testcase")
    return {case.get("name"): "".join(f"{part.tag}: {part.text}" for part in case) for case in cases}


def test_marked_tests_record_when_asked_replay_offline_and_fail_with_the_divergence(project, model):
    project.write("agent.py", AGENT)
    project.write("test_agent.py", TESTS)
    missing = outcomes(project, expect=1)
    assert "there is no baseline baselines/test_agent/test_sync.baseline" in missing["test_sync"]
    assert "pytest --pramana-record 'test_agent.py::TestAsync::test_it[a/b]'" in missing["test_it[a/b]"]
    assert not model.requests

    assert outcomes(project, "--pramana-record") == {"test_sync": "", "test_it[a/b]": ""}
    assert (project.path / "ran.log").read_text().split() == ["1", "20", "30"]
    saved = {file: file.read_bytes() for file in project.path.glob("baselines/test_agent/*.baseline")}
    assert len(saved) == 2

    assert outcomes(project, "-p", "xdist", "-n", "1") == {"test_sync": "", "test_it[a/b]": ""}
    project.edit("agent.py", "return refund(amount)", "return refund(amount * 100)")
    changed = outcomes(project, "-k", "test_sync", expect=1)["test_sync"]
    assert "in handle(), tool refund\n  amount: recorded 20, now 2000" in changed
    assert "If the change is intended: python -m pytest --pramana-record test_agent.py::test_sync" in changed
    assert (len(model.requests), (project.path / "ran.log").read_text().split()) == (2, ["1", "20", "30"])

    assert "assert 3000 == 30" in outcomes(project, "--pramana-record", "-k", "Async", expect=1)["test_it[a/b]"]
    assert {file: file.read_bytes() for file in saved} == saved
    assert not (project.path / ".pramana").exists()


def test_a_request_is_part_of_the_test_which_has_no_network_and_may_fail_by_itself(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings =\n error\n ignore::DeprecationWarning:starlette.testclient")
    project.write(
        "test_app.py",
        """
        import ctypes, os, pramana, pytest
        from starlette.applications import Starlette
        from starlette.responses import Response
        from starlette.routing import Route
        from starlette.testclient import TestClient

        draw = pramana.tool(lambda: os.getpid())
        app = Starlette(routes=[Route("/", lambda request: Response(str(draw())))])

        @pytest.mark.pramana
        def test_request():
            served = TestClient(app).get("/").text != str(os.getpid())
            assert not (served and ctypes.CDLL(None).socket(2, 1, 0) == -1), "served, and no socket"
        """,
    )
    assert outcomes(project, "--pramana-record") == {"test_request": ""}
    failure = outcomes(project, expect=1)["test_request"]
    assert "AssertionError: served, and no socket" in failure
    assert "diverged" not in failure


def test_unmarked_tests_are_left_alone_also_around_marked_ones(project):
    project.write(
        "test_a.py",
        """
        import sys, time, pytest

        @pytest.fixture(scope="module")
        def shared():
            yield
            open("taken down", "w").close()

        def test_plain(shared):
            ours = sorted(name for name in sys.modules if name.startswith(("pramana", "opentelemetry")))
            assert ours == ["pramana_cli", "pramana_cli.pytest_plugin"]

        @pytest.mark.pramana
        @pytest.mark.skipif(True, reason="not here")
        def test_skipped(): ...

        @pytest.mark.pramana
        def test_no_step(): ...

        @pytest.mark.pramana("some/file")
        def test_mistaken(): ...
        """,
    )
    project.write(
        "test_b.py",
        """
        import os, socket, time
        def test_after():
            socket.socket().close()
            assert type(time.time) is type(len) and os.path.exists("taken down") and "PRAMANA_DRIVER" not in os.environ
        """,
    )
    found = outcomes(project, "--pramana-record", "--strict-markers", expect=1)
    assert (found["test_plain"], found["test_after"]) == ("", "")
    assert found["test_skipped"].startswith("skipped")
    assert "nothing to record" in found["test_no_step"]
    assert "takes only strict" in found["test_mistaken"]
