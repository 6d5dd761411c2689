"""The system's own threads and locks. gevent and eventlet swap the usual ones for kinds that would block the agent."""

import _thread
from _queue import Empty, SimpleQueue
from importlib.machinery import BuiltinImporter
from importlib.util import module_from_spec
from typing import TYPE_CHECKING

__all__ = ["Empty", "SimpleQueue", "thread"]

if TYPE_CHECKING:
    thread = _thread
else:
    thread = module_from_spec(BuiltinImporter.find_spec("_thread"))  # a copy that nobody has patched
    BuiltinImporter.exec_module(thread)
