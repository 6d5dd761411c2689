import socket
import sys

import pytest

AGENT = """
import ctypes, os, socket, struct, subprocess, sys
import pramana

port = int(os.environ["PORT"])

@pramana.tool
def step(): pass

def raw():
    socket.socket().connect(("127.0.0.1", port))

def by_name():
    socket.create_connection(("localhost", port))

def below_python():
    libc = ctypes.CDLL(None)
    address = struct.pack("=H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
    if libc.connect(libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0), address, 16):
        raise OSError("refused")

def c_extension():
    import grpc
    try:
        grpc.channel_ready_future(grpc.insecure_channel(f"127.0.0.1:{port}")).result(timeout=0.5)
    except grpc.FutureTimeoutError:
        pass

def child():
    subprocess.run(["bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{port}"], stderr=subprocess.DEVNULL)

step()
for way in sys.argv[1:]:
    try:
        globals()[way]()
    except OSError as error:
        print(way, error, file=sys.stderr)
"""
WAYS = ["raw", "by_name", "below_python", "c_extension", "child"]


def connections(listener):
    count = 0
    while True:
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return count
        count += 1


@pytest.mark.skipif(sys.platform != "linux", reason="seccomp is Linux's")
def test_nothing_reaches_the_network_in_a_replay(project):
    project.write("agent.py", AGENT)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        project.env["PORT"] = listener.getsockname()[1]
        project.record(*WAYS)
        assert connections(listener) >= len(WAYS)
        trace = project.trace()
        assert (trace.status, {note.detail for note in trace.notes}) == ("complete", {"127.0.0.1", "localhost"})
        done = project.replay()
        assert connections(listener) == 0
    assert (done.traces[0]["network_block"], done.verdicts) == ("seccomp", ["exact"])
    assert "localhost" in done.traces[0]["blocked"]
    assert "pramana has blocked the network" in done.stderr
