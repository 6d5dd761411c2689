"""Warnings from inside an agent's process."""

import os
from contextlib import suppress

_MOST = 100
_given: set[str] = set()


def warn_once(message: str) -> None:
    """Straight to the stderr descriptor: `warnings` may raise, and `logging` runs the application's handlers."""
    if message not in _given and len(_given) < _MOST:
        _given.add(message)
        with suppress(OSError):
            os.write(2, f"pramana: {message}\n".encode(errors="replace"))
