"""Two system calls that `os` lacks in Pythons that were built for old systems, such as conda-forge's."""

import ctypes
import os
import sys
from functools import cache

_PIDFD_OPEN = 434  # on every architecture but MIPS and Alpha
_CLOSE_ON_EXEC = 1


def pidfd_open(pid: int) -> int:
    return _call("syscall", *map(ctypes.c_long, (_PIDFD_OPEN, pid, 0)))


def memfd_create(name: str) -> int:
    return _call("memfd_create", name.encode(), _CLOSE_ON_EXEC)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: object) -> int:
    if sys.platform != "linux" or not hasattr(_libc(), function):
        raise OSError(f"this system has no {function}")
    if (descriptor := int(getattr(_libc(), function)(*arguments))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
