"""Delivers the spool in the background, at least once. A dead destination never holds up the agent."""

import _thread
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from pramana_exporter.destination import Destination, open_destination
from pramana_exporter.settings import Settings
from pramana_exporter.spool import Spool, deliver_left_behind

INTERVAL = 1.0
_LONGEST_PAUSE = 15.0
_ROUNDS_BETWEEN_SWEEPS = 30  # for files that other processes left


class Shipper:
    def __init__(
        self, settings: Settings, spool: Spool, writing: AbstractContextManager[object], warn: Callable[[str], None]
    ) -> None:
        self._settings, self._spool, self._writing, self._warn = settings, spool, writing, warn
        self._destination: Destination | None = None
        self._using = threading.Lock()  # the destination
        self._wake = threading.Event()
        self._waiting: list[threading.Event] = []
        self._batches = 0
        # Not a `threading.Thread`: the agent may list, count or join those.
        _thread.start_new_thread(self._run, ())

    def flush(self, patience: float) -> bool:
        """Wait while batches keep arriving, at most `patience` seconds for each. Returns whether all arrived."""
        with self._writing:
            self._spool.seal()
            files = list(self._spool.files)
        done = threading.Event()
        self._waiting.append(done)
        self._wake.set()
        seen = -1
        while seen != self._batches:
            seen = self._batches
            if done.wait(patience):
                break
        return all(file.delivered >= file.size for file in files)

    def pause_for_fork(self) -> None:
        """An SQLite connection must not cross a fork. Others are left open, and the child never touches them."""
        if self._is_local:
            self._using.acquire()
            self._disconnect()

    def resume_after_fork(self) -> None:
        if self._is_local:
            self._using.release()

    @property
    def _is_local(self) -> bool:
        return isinstance(self._settings.store, Path) and not self._settings.endpoint

    def _run(self) -> None:
        pause, rounds = INTERVAL, 0
        while True:
            self._wake.wait(pause)
            self._wake.clear()
            waiting = [self._waiting.pop() for _ in range(len(self._waiting))]
            try:
                self._deliver_own()
                if rounds % _ROUNDS_BETWEEN_SWEEPS == 0:
                    deliver_left_behind(self._spool.folder, self._deliver)
                pause, rounds = INTERVAL, rounds + 1
            except Exception as error:
                pause = min(pause * 2, _LONGEST_PAUSE)
                self._warn(f"{error}. Decisions wait in {self._spool.folder} for the next try, or for `pramana flush`")
                with self._using:
                    self._disconnect()
            if waiting:
                with self._using:
                    self._disconnect()
            for done in waiting:
                done.set()

    def _deliver_own(self) -> None:
        for file in list(self._spool.files):
            file.deliver(self._deliver)
            with self._writing:
                # Delivered content does not linger here, where erasing the trace could not reach it.
                if file.delivered >= file.size:
                    if self._spool.writing is file:
                        self._spool.seal()
                    self._spool.files.remove(file)
                    file.remove()
                elif self._spool.writing is file:
                    self._spool.seal()

    def _deliver(self, entries: list[bytes]) -> None:
        with self._using:
            self._destination = self._destination or open_destination(self._settings)
            self._destination.add(entries)
        self._batches += 1

    def _disconnect(self) -> None:
        destination, self._destination = self._destination, None
        if destination:
            with suppress(Exception):
                destination.close()
