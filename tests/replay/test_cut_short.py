"""A run that was ended from outside replays to the same end."""

import signal
import subprocess
import time
from functools import partial

import pytest

from support.comparing import model_diff

INTERRUPTED = """
import asyncio, sys, threading, time, pramana
note = pramana.tool(lambda text: text)

async def poll():
    await asyncio.sleep(60)

try:
    print(note("begun"))
    print("waiting", file=sys.stderr, flush=True)
    {wait}
except {caught}:
    print(note("bye"))
"""
GIVEN_UP = """
import asyncio, sys, pramana
note = pramana.tool(lambda text: text)

@pramana.tool
async def fetch(seconds):
    await asyncio.sleep(seconds)

@pramana.run
async def handle(how):
    await fetch(0)
    try:
        slow = asyncio.sleep(60) if how == "sleep" else fetch(60)
        await (asyncio.gather(slow, fetch(0)) if how == "gather" else slow)
    finally:
        note("cleaned up")

@pramana.run
def words():
    for word in "abcde":
        yield note(word)

@pramana.run
async def streamed():
    for word in "abcde":
        yield note(word)

async def main(how):
    if how == "words":
        "c" in words()
    elif how == "streamed":
        await anext(stream := streamed())
        await stream.aclose()
    else:
        await asyncio.wait([asyncio.create_task(handle(how))], timeout=0.2)

if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
"""


@pytest.mark.parametrize(
    ("wait", "caught", "compared"),
    [
        ("input()", "KeyboardInterrupt", True),
        ("sys.stdin.readline()", "EOFError", True),
        ("pramana.tool(time.sleep)(60)", "KeyboardInterrupt", True),
        ("time.sleep(60)", "KeyboardInterrupt", False),
        ("asyncio.run(poll())", "KeyboardInterrupt", False),
        ("threading.Event().wait()", "EOFError", False),
    ],
)
def test_ctrl_c(project, wait, caught, compared):
    project.write("agent.py", INTERRUPTED.format(wait=wait, caught=caught))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with project.start("opentelemetry-instrument", "python", "agent.py", preexec_fn=heeding, **pipes) as agent:
        assert agent.stderr.readline() == b"waiting\n"
        time.sleep(0.5)
        agent.send_signal(signal.SIGINT)
        printed = agent.stdout.read().decode()
    assert printed == "begun\n" + "bye\n" * (caught == "KeyboardInterrupt")
    done = project.replay()
    assert (done.verdicts, done.stdout) == (["exact"], printed)
    done = model_diff(
        project, "last", "--fail-on", "behavioural", "--", "python", "agent.py", expect=0 if compared else 7
    )
    assert done.titles == [[]] and ("Ctrl-C" in done.stderr) != compared


@pytest.mark.parametrize("how", ["tool", "sleep", "gather", "words", "streamed"])
def test_a_run_that_its_caller_gave_up(project, how):
    project.write("agent.py", GIVEN_UP)
    project.record(how)
    entry = "--entry", f"agent:{how if how in ('words', 'streamed') else 'handle'}"
    assert project.trace().close.outcome == ("cancelled" if entry[1] == "agent:handle" else "abandoned")
    assert project.replay("last", *entry).verdicts == ["exact"]
    assert "given up by its caller" in model_diff(project, "last", *entry, expect=7).stderr
    project.edit("agent.py", "cleaned up", "left as it was")
    project.edit("agent.py", "abcde", "xbcde")
    assert project.replay("last", *entry, expect=1).traces[0]["divergences"][0]["path"] == "text"
