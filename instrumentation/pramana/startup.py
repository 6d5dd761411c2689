"""Switches recording on, and connects the recorder to the exporter."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from pramana import capture, context, descriptors
from pramana.call_site import claim, printable
from pramana.patching import function_object
from pramana.privacy.redaction import Redactor
from pramana_exporter.forks import guard
from pramana_exporter.settings import DRIVER, Settings, is_off
from pramana_exporter.spool import REMOTE, has_left_behind
from pramana_proto.values import encode
from pramana_proto.warning import warn_once

if TYPE_CHECKING:
    from pramana.recording.recorder import Recording
    from pramana.seam import Driver
    from pramana_exporter.journal import Journal

ANNOUNCE = "PRAMANA_ANNOUNCE"  # a file to which the id of each new trace is added; `pramana record` sets it


def instrument() -> None:
    """Start recording, as `opentelemetry-instrument` does. Call it first thing; calling it again does nothing."""
    claim(sys._getframe(1).f_globals)
    if context.driver is not None:
        return
    if name := os.environ.get(DRIVER):
        module, _, function = name.partition(":")
        getattr(import_module(module), function)()
    elif not is_off():
        try:
            record()
        except Exception as error:
            context.driver = context.process = None
            warn_once(f"recording could not start, and is off: {type(error).__name__}: {error}")


def flush(timeout: float = 30.0) -> bool:
    """Wait until all that was recorded so far has reached the store or endpoint. Returns whether it has."""
    return _pipeline is None or _pipeline.flush(timeout)


def install(tools: str, runs: str) -> None:
    """Patch the libraries. Nothing is decided until there is a driver and a run."""
    from pramana import instrumentors, named

    if redactor := os.environ.get("PRAMANA_REDACT", "").strip():
        capture.redactor = Redactor(redactor)
    instrumentors.instrument_all()
    named.apply(tools, runs)


def record(around: "Callable[[Recording], Driver]" = lambda recording: recording) -> None:
    """`around` may put a driver of its own in front of the recording."""
    global _pipeline
    from pramana import script
    from pramana.recording.recorder import Recording

    for name in clashing_packages():
        warn_once(f"{name} is installed too, and uses the same module names: uninstall it")
    tools, runs = os.environ.get("PRAMANA_TOOLS", ""), os.environ.get("PRAMANA_RUNS", "")
    seed = "" if sys.flags.ignore_environment else os.environ.get("PYTHONHASHSEED", "")
    settings = {
        "python": sys.version.partition(" ")[0],
        "hash_seed": seed if seed.isdigit() else "",
        "timezone": os.environ.get("TZ") or os.path.realpath("/etc/localtime").partition("zoneinfo/")[2],
        "tools": tools,
        "runs": runs,
        "redactor": os.environ.get("PRAMANA_REDACT", "").strip(),
    }
    _pipeline = _Pipeline(Settings.from_environment())
    capture.follow(encode.REVISION)  # also where a job has followed an older trace, as in `rebaseline`
    fields = {name: printable(text) for name, text in settings.items()}
    processors = os.cpu_count() or 0, getattr(os, "process_cpu_count", os.cpu_count)() or 0
    context.driver = around(Recording(_pipeline.open, fields | {"capture": encode.REVISION, "processors": processors}))
    install(tools, runs)
    script.begin(at_end=_pipeline.shutdown)
    _before_fatal_signal(_pipeline.shutdown)
    descriptors.before_closing(_pipeline.let_go)


def _before_fatal_signal(deliver: Callable[[], None]) -> None:
    """Once it has drained, uvicorn ends by raising SIGTERM again with the default action, which skips `atexit`."""
    original = signal.raise_signal

    def raise_signal(number: int, /) -> None:
        if number in (signal.SIGTERM, signal.SIGINT) and signal.getsignal(number) is signal.SIG_DFL:
            with suppress(Exception):
                deliver()
        original(number)

    signal.raise_signal = function_object(original, raise_signal, "signal")


def clashing_packages() -> list[str]:
    """The hosted product's packages install modules of the same names. Listing folders is the quick way to tell."""
    return [
        name.partition("-")[0]
        for folder in sys.path
        if folder.endswith("-packages") and os.path.isdir(folder)
        for name in os.listdir(folder)
        if name.startswith("pramana") and name.endswith(".dist-info") and not name.startswith("pramana_otel-")
    ]


class _Pipeline:
    """Pramana's own span pipeline, which no sampler, limit or processor of the application touches."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._announce = settings, os.environ.get(ANNOUNCE)
        self._journal: Journal | None = None
        self._lock = threading.RLock()
        guard(self)

    def open(self, trace_id: str) -> "Journal":
        if self._announce:
            with suppress(OSError), open(self._announce, "a") as file:
                file.write(f"{trace_id}\n")
        return self._journal or self._load()

    def flush(self, timeout: float) -> bool:
        return self._journal is None or self._journal.flush(timeout)

    def let_go(self, descriptors: range) -> None:
        if self._journal:
            self._journal.let_go(descriptors)

    def shutdown(self) -> None:
        # A parent that took no step still sends what its terminated workers left: the disk may not outlive it.
        if self._journal or (self._settings.is_remote and has_left_behind(self._settings.spool, REMOTE)):
            self._load().shutdown()

    def _load(self) -> "Journal":
        """For the first trace, so that a process that takes no step never imports protobuf."""
        with self._lock:
            from pramana_exporter.journal import Journal

            self._journal = self._journal or Journal(self._settings)
            return self._journal

    def before_fork(self) -> None:
        self._lock.acquire()  # another thread may be importing the exporter

    def after_fork_in_parent(self) -> None:
        self._lock.release()

    def after_fork_in_child(self) -> None:
        self._lock = threading.RLock()


_pipeline: _Pipeline | None = None
