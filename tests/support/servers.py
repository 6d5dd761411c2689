"""Servers that a test starts on free loopback ports, and ends by their process id."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(check, what="the condition", patience=90):
    """The first true result of `check`."""
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def tool(name):
    """A file under .tools/. The test is skipped without it."""
    path = ROOT / ".tools" / name
    if not path.exists():
        pytest.skip(f".tools/{name} is not built: run .ci/servers")
    return path


class Server:
    """A process that can be killed and started again on the same ports."""

    stop_signal = signal.SIGKILL

    def __init__(self, command, ports, log, **options):
        self.command, self.ports, self.log, self.options = [str(part) for part in command], ports, log, options
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def ready(self):
        return all(listening(port) for port in self.ports)

    def start(self):
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)
        try:
            eventually(lambda: self.process.poll() is not None or self.ready(), self.command[0])
            assert self.process.poll() is None, self.output()
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self, how=None):
        """Returns the exit code."""
        self.process.send_signal(how or self.stop_signal)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def output(self):
        return Path(self.log).read_text(errors="replace")

    def children(self):
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def peak_megabytes(self):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def cpu_seconds(self):
        """With its children's."""
        stats = [Path(f"/proc/{pid}/stat").read_text() for pid in (self.process.pid, *self.children())]
        ticks = [int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:15]]
        return sum(ticks) / os.sysconf("SC_CLK_TCK")
