"""Blocks the network: below Python and for the whole process tree where it can, and with a readable error always."""

import ctypes
import errno
import os
import platform
import socket
import struct
import sys
from collections.abc import Callable
from functools import cache
from itertools import islice
from traceback import walk_stack
from typing import Any

SECCOMP, AUDIT_HOOK = "seccomp", "audit hook"
# The audit architecture, then the numbers of socket, connect and io_uring_setup. `socketpair` stays open.
_MACHINES = {"x86_64": (0xC000003E, (41, 42, 425)), "aarch64": (0xC00000B7, (198, 203, 425))}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM
_OTHER_ABI = 0x40000000
_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER = 38, 22, 2
_ADDRESS_AT = {"socket.connect": 1, "socket.sendto": 1, "socket.sendmsg": 1, "socket.getaddrinfo": 0}
_ADDRESS_AT |= {"socket.gethostbyname": 0, "socket.gethostbyaddr": 0}


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


@cache
def seccomp() -> Callable[[], None] | None:
    """A function that closes the network to its calling thread and to all that it starts. None if none can."""
    if sys.platform != "linux" or platform.machine() not in _MACHINES or struct.calcsize("P") != 8:
        return None
    architecture, calls = _MACHINES[platform.machine()]
    tests = [(_IF_AT_LEAST, _OTHER_ABI), *((_IF_EQUAL, number) for number in calls)]
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 0, len(tests) + 2, architecture), (_LOAD, 0, 0, 0)]
    steps += [(test, len(tests) - index, 0, value) for index, (test, value) in enumerate(tests)]
    steps += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _DENY)]
    program = _Program(len(steps), b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = (ctypes.c_int, ctypes.c_ulong, ctypes.c_void_p, ctypes.c_ulong, ctypes.c_ulong)
    # A kernel that has filters looks at the program, and finds none here.
    if prctl(_SET_SECCOMP, _FILTER, None, 0, 0) == 0 or ctypes.get_errno() != errno.EFAULT:
        return None

    def block() -> None:
        if prctl(_NO_NEW_PRIVILEGES, 1, None, 0, 0) or prctl(_SET_SECCOMP, _FILTER, ctypes.byref(program), 0, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    return block


def level() -> str:
    return SECCOMP if seccomp() else AUDIT_HOOK


def refuse_in_python(on_blocked: Callable[[str], None], is_allowed: Callable[[str], bool] = lambda _: False) -> None:
    """Make Python's own sockets fail with an error that says why, and tell `on_blocked` where they were going."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _ADDRESS_AT and (address := args[_ADDRESS_AT[event]]) is not None:
            host = os.fsdecode(address[0] if isinstance(address, tuple) else address)
            if not (is_allowed(host) or _is_socket_pair()):
                on_blocked(host)
                raise PermissionError(errno.EPERM, f"pramana has blocked the network, so {host} cannot be reached")

    def create(self: socket.socket, *args: Any, **kwargs: Any) -> None:
        try:
            original(self, *args, **kwargs)
        except PermissionError:
            # urllib3 opens one on import, only to see whether there is IPv6, and LangChain to try its options.
            callers = {frame.f_code.co_name for frame, _ in islice(walk_stack(sys._getframe(1)), 2)}
            if callers.isdisjoint(("_has_ipv6", "_filter_supported")):  # the sandbox's own wrapper may be between
                on_blocked("(a new socket)")
            raise PermissionError(errno.EPERM, "pramana has blocked the network") from None

    original = socket.socket.__init__
    socket.socket.__init__ = create  # type: ignore[method-assign]
    sys.addaudithook(audit)


def _is_socket_pair() -> bool:
    """Windows makes one, which every event loop needs, by connecting over loopback."""
    return sys.platform == "win32" and any("socketpair" in sys._getframe(n).f_code.co_name for n in (2, 3))
