"""Delivers the spool in the background, at least once. A dead destination never holds up the agent."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from time import monotonic

from opentelemetry import context

from pramana_exporter.destination import Destination, load_destination
from pramana_exporter.native import Empty, SimpleQueue, thread
from pramana_exporter.otlp.transport import BusyError, RefusedError
from pramana_exporter.settings import Settings
from pramana_exporter.spool import FILE_SIZE, Spool, deliver_left_behind, set_aside
from pramana_proto.warning import warn_once

INTERVAL = 1.0
# A round costs as much as fifty records. Readers look in the spool inside their store, so there it can wait.
INTERVAL_INSIDE_STORE = 30.0
_SWEEP_INTERVAL = 30.0  # for files that other processes left
_FILE_AGE = 10.0  # a new file costs the agent more than a step does, so one serves several rounds
_LONGEST_PAUSE = 15.0
_LONGEST_ASKED_PAUSE = 300.0


class Shipper:
    def __init__(self, settings: Settings, spool: Spool, writing: AbstractContextManager[object]) -> None:
        self._settings, self._spool, self._writing = settings, spool, writing
        self._connect: Callable[[], Destination] | None = None
        self._destination: Destination | None = None
        self._no_fork = thread.allocate_lock()  # held while a child could inherit a half-done import or SQLite call
        self._wake: SimpleQueue[SimpleQueue[bool] | None] = SimpleQueue()
        self._progress = self._refusals = self._failures = 0
        # Not a `threading.Thread`: the agent may list, count or join those.
        thread.start_new_thread(self._run, ())

    def nudge(self) -> None:
        """A whole file is waiting."""
        if not self._failures:
            self._wake.put(None)

    def flush(self, patience: float) -> bool:
        """Wait while our entries keep arriving, at most `patience` seconds at a time. Returns whether all arrived."""
        with self._writing:
            self._spool.seal()
            files = list(self._spool.files)
        done: SimpleQueue[bool] = SimpleQueue()
        refusals = self._refusals
        self._wake.put(done)
        while True:
            seen, arrived = self._progress, all(file.is_delivered for file in files)
            if _is_put(done, patience) or arrived or seen == self._progress:
                return all(file.is_delivered for file in files) and refusals == self._refusals

    def pause_for_fork(self) -> None:
        """An SQLite connection must not cross a fork. Others are left open, and the child never touches them."""
        self._no_fork.acquire()
        if not self._settings.is_remote:
            self._disconnect()

    def resume_after_fork(self) -> None:
        self._no_fork.release()

    def _run(self) -> None:
        # Or the application's backend would get spans of our own HTTP and database calls.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        interval = INTERVAL_INSIDE_STORE if self._settings.spool_is_inside_store else INTERVAL
        pause, sweep_in = interval, 0.0
        while True:
            waiting = self._wait(pause)
            try:
                self._deliver_own()
                if (sweep_in := sweep_in - pause) <= 0 or waiting:
                    deliver_left_behind(self._spool.folder, self._deliver, self._spool.suffix)
                    sweep_in = _SWEEP_INTERVAL
                pause, self._failures = interval, 0
            except Exception as error:
                self._failures += 1
                self._spool.sync()
                asked = min(error.retry_after, _LONGEST_ASKED_PAUSE) if isinstance(error, BusyError) else 0
                pause = max(min(2 ** (self._failures - 1), _LONGEST_PAUSE), asked)
                warn_once(f"{error}. Decisions wait in {self._spool.folder} for the next try, or for `pramana flush`")
            # A local store is opened afresh each time, since its folder may have been removed meanwhile.
            if waiting or self._failures or not self._settings.is_remote:
                with self._no_fork:
                    self._disconnect()
            for done in waiting:
                done.put(True)

    def _wait(self, pause: float) -> list[SimpleQueue[bool]]:
        """Returns the flushes that wait for the next round."""
        asked = []
        with suppress(Empty):
            asked.append(self._wake.get(timeout=pause))
            while True:
                asked.append(self._wake.get_nowait())
        return [done for done in asked if done]

    def _deliver_own(self) -> None:
        for file in list(self._spool.files):
            with self._writing:
                if self._spool.writing is file and (file.size > FILE_SIZE or monotonic() - file.made > _FILE_AGE):
                    self._spool.seal()
            file.deliver(self._deliver)
            with self._writing:
                if self._spool.writing is not file and file.is_delivered:
                    self._spool.files.remove(file)
                    file.remove()

    def _deliver(self, entries: list[bytes]) -> None:
        if self._connect is None:
            with self._no_fork:
                self._connect = load_destination(self._settings, self._advance, frugal=True)
            self._advance()
        try:
            with nullcontext() if self._settings.is_remote else self._no_fork:
                destination = self._destination = self._destination or self._connect()
                destination.add(entries)
        except RefusedError as error:
            self._refusals += 1
            folder = set_aside(self._spool.folder, entries)
            warn_once(f"{error}. Those decisions are kept in {folder}, and `pramana flush` offers them again")
        self._advance()

    def _advance(self) -> None:
        self._progress += 1

    def _disconnect(self) -> None:
        destination, self._destination = self._destination, None
        if destination:
            with suppress(Exception):
                destination.close()


def _is_put(done: SimpleQueue[bool], patience: float) -> bool:
    try:
        return done.get(timeout=max(patience, 0))
    except Empty:
        return False
