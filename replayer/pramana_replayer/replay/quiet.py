"""Tells when the agent's threads have all come to rest."""

import os
import threading
from collections.abc import Container
from time import monotonic, process_time, sleep

_PATIENCE = 2.0
_CAN_ASK = os.path.exists("/proc/self/task")


class Quiet:
    def __init__(self) -> None:
        self._patience = _PATIENCE

    def wait(self, asleep: Container[int | None]) -> bool:
        """Gives up on a thread that spins, and sooner each time. Those known to be `asleep` are not looked at."""
        deadline, pause = monotonic() + self._patience, 0.00005
        # Twice: between two looks, one thread may have woken another and gone to sleep.
        while not (is_quiet(asleep) and is_quiet(asleep)):
            if monotonic() > deadline:
                self._patience = max(self._patience / 2, 0.01)
                return False
            sleep(pause)
            pause = min(pause * 1.5, 0.002)
        return True


def is_quiet(asleep: Container[int | None] = ()) -> bool:
    if _CAN_ASK:
        main = threading.main_thread()  # whose `native_id` is stale after a fork
        threads = (thread for thread in reversed(threading.enumerate()) if thread.ident not in asleep)
        return all(_sleeps(os.getpid() if thread is main else thread.native_id) for thread in threads)
    before = process_time()
    sleep(0.002)
    return process_time() - before < 0.0003


def _sleeps(thread: int | None) -> bool:
    if thread is None:
        return False  # it is starting
    if thread == threading.get_native_id():
        return True  # a greenlet is asking, so the thread's others are not running
    try:
        descriptor = os.open(f"/proc/self/task/{thread}/stat", os.O_RDONLY)
    except OSError:
        return True
    try:
        return os.read(descriptor, 256).rpartition(b") ")[2][:1] not in (b"R", b"D")
    except OSError:
        return True
    finally:
        os.close(descriptor)
