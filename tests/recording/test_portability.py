"""As near to macOS and Windows as Linux gets: what they lack is taken away before anything of ours is imported."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it stands in for the other systems")

WITHOUT_PROC = """
import os, sys

def no_proc(event, args):
    if event in ("open", "os.listdir", "os.scandir") and str(args[0]).startswith("/proc"):
        raise FileNotFoundError(args[0])

def stat(path, *args, real=os.stat, **options):
    no_proc("open", [path])
    return real(path, *args, **options)

sys.addaudithook(no_proc)
os.stat = stat
for name in ("pidfd_open", "sched_getaffinity", "fdatasync", "memfd_create", "O_TMPFILE"):
    vars(os).pop(name, None)
if hasattr(os, "process_cpu_count"):
    os.process_cpu_count = os.cpu_count  # as it is where there is no affinity
"""
LIKE_MACOS = WITHOUT_PROC + "import platform\nplatform.machine = lambda: 'arm64'\n"
LIKE_WINDOWS = (
    WITHOUT_PROC
    + """
import asyncio, fcntl, random, signal, subprocess, time, types, uuid
import concurrent.futures.thread, httpx2, opentelemetry.sdk.trace

sys.modules["msvcrt"] = types.SimpleNamespace(
    LK_NBLCK=2, locking=lambda descriptor, *_, flock=fcntl.flock: flock(descriptor, 6)  # exclusive, and no waiting
)
sys.modules.update(dict.fromkeys(("fcntl", "pwd", "grp", "resource", "termios")))
for module, names in {
    os: "fork forkpty register_at_fork getuid geteuid killpg setsid pread pwrite fchmod uname sysconf O_NONBLOCK",
    signal: "SIGKILL SIGHUP SIGPIPE SIGALRM pthread_sigmask setitimer",
    time: "tzset clock_gettime clock_gettime_ns",
}.items():
    for name in names.split():
        delattr(module, name)

import pramana_exporter.spool
pramana_exporter.spool.sys = types.SimpleNamespace(platform="win32")  # for all, it would break the standard library
"""
)
AGENT = """
import asyncio, datetime, os, random, uuid
import httpx2, pramana

pramana.instrument()

@pramana.tool
def note(text): return uuid.uuid4()

async def main():
    body = {"model": "m", "messages": [{"role": "user", "content": str(datetime.date.today())}]}
    async with httpx2.AsyncClient(verify=False) as client:
        reply = await client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
    print(await asyncio.gather(*(asyncio.to_thread(note, text) for text in (reply.status_code, random.random()))))

asyncio.run(main())
"""
IMPORT_EVERYTHING = """
import importlib, pkgutil
for name in ("pramana_proto", "pramana_exporter", "pramana", "pramana_replayer", "pramana_cli"):
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + "."):
        if not module.name.endswith(("postgres", "__main__")):
            importlib.import_module(module.name)
"""


def test_importing_and_recording_need_nothing_that_windows_lacks(project, model):
    project.write("like_windows.py", LIKE_WINDOWS)
    project.write("agent.py", "import like_windows" + AGENT)
    project.run("python", "-c", "import like_windows" + IMPORT_EVERYTHING)
    assert not project.run("python", "agent.py").stderr
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 3)]
    assert not list(project.path.glob(".pramana/spool/*.spool"))


def test_the_commands_that_replay_and_compare_need_neither_proc_nor_seccomp(project, model):
    project.write("like_macos.py", LIKE_MACOS)
    project.write("agent.py", AGENT)
    project.write("command.py", "import like_macos\nfrom pramana_cli.main import main\nmain()")
    model.script = lambda _: "Hello."
    for _ in range(2):
        project.run("python", "agent.py")
    for command in ("replay", "model-diff"):
        project.run("python", "command.py", command, "--all", "--report", f"{command}.json", "--", "python", "agent.py")
    replayed, compared = ((project.path / f"{command}.json").read_text() for command in ("replay", "model-diff"))
    assert [trace["verdict"] for trace in json.loads(replayed)["traces"]] == ["exact"] * 2
    assert json.loads(compared)["counts"]["unchanged"] == json.loads(compared)["compared"] == 8
    assert "audit hook" in replayed and "audit hook" in compared
