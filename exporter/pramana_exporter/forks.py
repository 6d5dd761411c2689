"""Holds a fork back until no thread is halfway through a record or one of our imports, which would hang the child."""

# Imported first so that its own fork handler, which takes a lock that imports need, runs after ours.
import logging  # noqa: F401
import os
import threading
import weakref
from typing import Protocol


class Guarded(Protocol):
    def before_fork(self) -> None: ...

    def after_fork_in_parent(self) -> None: ...

    def after_fork_in_child(self) -> None: ...


_guarded: list[weakref.ref[Guarded]] = []
_forking = threading.local()


def guard(part: Guarded) -> None:
    """Parts are paused in the order in which they came, so a caller must come before what it calls."""
    _guarded.append(weakref.ref(part))


def _before() -> None:
    _forking.paused = []
    for reference in _guarded:  # it may grow while we wait for a part
        if part := reference():
            part.before_fork()
            _forking.paused.append(part)


def _after_in_parent() -> None:
    for part in reversed(vars(_forking).pop("paused", [])):
        part.after_fork_in_parent()


def _after_in_child() -> None:
    for reference in _guarded:
        if part := reference():
            part.after_fork_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after_in_parent, after_in_child=_after_in_child)
