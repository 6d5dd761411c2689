"""Runs that were ended from outside: cancelled by their caller, or interrupted with Ctrl-C."""

import _thread
import asyncio
import signal
import threading
from collections.abc import Callable
from functools import partial

from pramana_proto.trace import Trace
from pramana_proto.words import INTERRUPT, Kind, Outcome

_CTRL_C = KeyboardInterrupt.__name__


def was_interrupted(trace: Trace) -> bool:
    """Other than in a tool or a read of input, which raise it again as they are served."""
    raised_in = {step.start.kind for step in trace.steps if step.end and step.end.detail == _CTRL_C}
    ended_so = trace.close is not None and trace.close.detail == _CTRL_C
    if Kind.TOOL in raised_in or not (raised_in or ended_so or any(note.name == INTERRUPT for note in trace.notes)):
        return False
    inputs = (read.value for read in trace.reads if read.kind == Kind.INPUT)
    return not any(isinstance(value, dict) and value.get("$") == "error" for value in inputs)


def was_given_up(trace: Trace) -> bool:
    """Its caller cancelled it, or stopped taking its items."""
    return trace.close is not None and trace.close.outcome in (Outcome.CANCELLED, Outcome.ABANDONED)


def way_to_cut_short(trace: Trace) -> Callable[[], object] | None:
    """How another thread can do the same to the run that is beginning here."""
    if trace.close and trace.close.outcome == Outcome.CANCELLED:
        task = asyncio.current_task() if asyncio._get_running_loop() else None
        return partial(task.get_loop().call_soon_threadsafe, task.cancel) if task else None
    if threading.current_thread() is not threading.main_thread() or not was_interrupted(trace):
        return None
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # as in a shell's background job
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "pthread_kill"):  # which also ends a wait
        return partial(signal.pthread_kill, threading.get_ident(), signal.SIGINT)
    return _thread.interrupt_main
