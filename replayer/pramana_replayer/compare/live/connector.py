"""Makes connections for a process tree whose own network is closed by seccomp.

The tree keeps `socketpair`, and one end of such a pair can send a datagram to a path. So any of its processes can ask
the runner, which listens in the job's private folder, to create a socket, to connect it, or to resolve a name.
"""

import array
import json
import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

NAME = "connector"
_MOST = 1 << 16


@contextmanager
def serving(folder: Path) -> Iterator[None]:
    """In the runner."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as door, _address(folder) as address:
        door.bind(address)
        listener = threading.Thread(target=_listen, args=(door,), daemon=True)
        listener.start()
        try:
            yield
        finally:
            door.shutdown(socket.SHUT_RD)
            listener.join()


def ask(folder: Path, what: str, arguments: Sequence[Any], descriptors: Sequence[int] = ()) -> tuple[Any, list[int]]:
    """In the agent's process. Raises what the runner's own call raised."""
    ours, theirs = socket.socketpair()
    sender, unused = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, sender, unused, _address(folder) as address:
        for end in (ours, sender):
            end.settimeout(None)
        with theirs:
            rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [theirs.fileno(), *descriptors])
            sender.sendmsg([json.dumps([what, arguments]).encode()], [rights], 0, address)
        data, given, _, _ = socket.recv_fds(ours, _MOST, 1)
    result, error = json.loads(data or b'[null, [5, "the comparison has ended"]]')
    if error:
        raise (socket.gaierror if what == "resolve" else OSError)(*error)
    return result, given


@contextmanager
def _address(folder: Path) -> Iterator[str]:
    """By way of a descriptor, since the address of a socket may be only 107 bytes long."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{NAME}"
    finally:
        os.close(descriptor)


def _listen(door: socket.socket) -> None:
    while (message := socket.recv_fds(door, _MOST, 2))[0]:
        threading.Thread(target=_answer, args=message[:2], daemon=True).start()


def _answer(request: bytes, descriptors: list[int]) -> None:
    caller, *others = (socket.socket(fileno=descriptor) for descriptor in descriptors)
    what, arguments = json.loads(request)
    result: Any = None
    error = None
    try:
        if what == "create":
            others.append(socket.socket(*arguments))
        elif what == "connect":
            result = others[0].connect_ex(arguments if isinstance(arguments, str) else tuple(arguments))
        else:
            result = socket.getaddrinfo(*arguments)
    except OSError as failure:
        error = failure.errno, failure.strerror
    except (ValueError, TypeError, OverflowError) as failure:
        error = 22, str(failure)
    with caller, suppress(OSError):
        created = [other.fileno() for other in others if what == "create"]
        socket.send_fds(caller, [json.dumps([result, error]).encode()], created)
    for other in others:
        other.close()
