"""The terminal as a script's input: libraries colour and wrap what the script prints to suit it."""

import errno
import os
import re
import sys
from contextlib import suppress
from typing import Any

from pramana.patching import function_object

_OF_A_TERMINAL = ("TERM", "COLORTERM")  # nearly always set, and of no effect without one
_OVERRIDING = ("COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE")
_SETTING = re.compile(r"\d{,4}|[A-Za-z][\w.+-]{,40}", re.ASCII)
_STREAMS = ("stdin", "stdout", "stderr")
_LARGEST = 9999


def describe() -> dict[str, Any]:
    """The size of each stream that is a terminal, and the variables that say how to draw. Empty if there is none."""
    found: dict[str, Any] = {}
    for descriptor, stream in enumerate(_STREAMS):
        with suppress(OSError, ValueError):
            found[stream] = list(os.get_terminal_size(descriptor))
    if found or any(name in os.environ for name in _OVERRIDING):
        found |= {name: os.environ[name] for name in (*_OF_A_TERMINAL, *_OVERRIDING) if name in os.environ}
    return found


def pretend(recorded: dict[str, Any]) -> None:
    """Show this process the terminal that a recording had. A trace is untrusted, so only plain settings are taken."""
    if recorded == describe():
        return
    for name in (*_OF_A_TERMINAL, *_OVERRIDING) if recorded else _OVERRIDING:
        if name not in recorded:
            os.environ.pop(name, None)
        elif _SETTING.fullmatch(value := str(recorded[name])):
            os.environ[name] = value
    sizes = {
        descriptor: os.terminal_size([min(int(extent), _LARGEST) for extent in recorded[stream]])
        for descriptor, stream in enumerate(_STREAMS)
        if stream in recorded
    }
    real_size, real_isatty = os.get_terminal_size, os.isatty

    def get_terminal_size(descriptor: int = 1, /) -> os.terminal_size:
        if descriptor in range(len(_STREAMS)) and descriptor not in sizes:
            raise OSError(errno.ENOTTY, os.strerror(errno.ENOTTY))
        return sizes.get(descriptor) or real_size(descriptor)

    def isatty(descriptor: int = 1, /) -> bool:
        return 1 in sizes if descriptor == 1 else real_isatty(descriptor)

    os.get_terminal_size = function_object(real_size, get_terminal_size)
    os.isatty = function_object(real_isatty, isatty)
    with suppress(AttributeError):
        stdout: Any = sys.stdout
        stdout.isatty = stdout.buffer.isatty = isatty
