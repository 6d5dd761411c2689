"""Sets up the agent's process for a job, before any of the agent's code runs."""

import gc
import os
import signal
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from wrapt import register_post_import_hook

from pramana import capture, context, script, startup
from pramana.context import Run
from pramana.privacy.placeholders import secrets
from pramana.script import Script
from pramana.seam import Call, Driver, Mode, Opening
from pramana_proto.trace import Trace
from pramana_proto.words import RunKind
from pramana_replayer.child import certificates, databases, processors
from pramana_replayer.child.bystander import Bystander
from pramana_replayer.jobs.job import LEARN, Job
from pramana_replayer.replay.expected import expected_steps
from pramana_replayer.replay.read_table import ReadTable
from pramana_replayer.replay.serving_table import ServingTable

if TYPE_CHECKING:
    from pramana_replayer.preloading.learner import Learner
    from pramana_replayer.preloading.reserve import Reserve

_exit = os._exit
driver: "JobDriver | None" = None
_imports: "Learner | Reserve | None" = None


def attach(reserve: "Reserve | None" = None) -> None:
    """`reserve` has the libraries that a fork server has preloaded."""
    global driver, _imports
    gc.disable()  # all that is built here stays, so looking for garbage in it would be in vain
    job, lesson = Job.load(), os.environ.pop(LEARN, "")
    for stream in (sys.stdout, sys.stderr):
        _outlive_reader(stream)
    module, _, name = job.driver.partition(":")
    context.driver = driver = getattr(import_module(module), name)(job)
    assert driver is not None
    job.report({"attached": os.getpid()})
    opening = driver.trace.open
    secrets.name_variables(driver.trace.credentials)
    capture.follow(opening.capture)
    processors.pretend(opening.processors)
    tools, runs = (
        f"{os.environ.get(name, '')},{names}"
        for name, names in (("PRAMANA_TOOLS", opening.tools), ("PRAMANA_RUNS", opening.runs))
    )
    driver.start(tools, runs)
    gc.freeze()
    gc.enable()
    if _imports := reserve:
        reserve.open(_give_up)
    elif lesson:
        from pramana_replayer.preloading.learner import Learner

        _imports = Learner(Path(lesson), (tools, runs))


@cache
def stay_local() -> None:
    """For a process whose network is closed. It must come before any library is imported."""
    databases.use_copies()
    register_post_import_hook(certificates.load_on_use, "ssl")


@cache
def watched_script() -> Script:
    """Watching its output and its exit must come before any library is imported, too."""
    script.script = Script(at_end=_end_imports)
    script.script.watch()
    return script.script


def _end_imports() -> None:
    global _imports
    ending, _imports = _imports, None
    if ending:
        ending.end()


def _give_up(modules: list[str]) -> None:
    global _imports
    assert driver is not None
    _imports = None
    driver.job.report({"unshared": modules})
    end_process(tree=True)


def _outlive_reader(stream: Any) -> None:
    """A reader that leaves early, as `head` does, must not raise in the agent and so change the verdict."""
    with suppress(AttributeError):
        raw = getattr(stream.buffer, "raw", stream.buffer)
        original = raw.write

        def write(data: Any) -> Any:
            try:
                return original(data)
            except BrokenPipeError:
                return len(data)

        raw.write = write


def end_process(*, tree: bool = False) -> NoReturn:
    """At once: no `except` or `finally` of the agent's gets to run. The tree has a process group of its own."""
    _end_imports()
    if driver:
        driver.at_end()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    if tree and hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    _exit(0)


class JobDriver(Driver):
    """Gives the job's mode to the one run that the trace is of, and keeps every other run from acting."""

    def __init__(self, job: Job) -> None:
        self.job, self.trace = job, job.trace()
        self.any_function = False  # the next function run is the one, whatever its name
        self.found = False
        self._blocked: set[str] = set()
        self._imports = ReadTable(self.trace, lambda _: None)
        self._prelude = ServingTable(expected_steps(job.trace(job.prelude)) if job.prelude else ())

    def start(self, tools: str, runs: str) -> None:
        startup.install(tools, runs)
        watched_script().open()

    def at_end(self) -> None:
        """The process is about to be ended."""

    def mode_for(self, trace: Trace, run: Run) -> Mode:
        """For the job's own trace, or that of a child process."""
        raise NotImplementedError

    def refuse(self, call: Call, reason: str) -> NoReturn:
        """A step was taken outside the run."""
        raise NotImplementedError

    def on_blocked(self, host: str) -> None:
        if host not in self._blocked:
            self._blocked.add(host)
            self.job.report({"blocked": host})

    def open(self, opening: Opening, run: Run) -> Mode:
        if child := self.job.children.get(opening.link):
            return self.mode_for(self.job.trace(child), run)
        if self.takes(opening):
            return self.mode_for(self.trace, run)
        return Bystander(self, opening, self._imports, self._prelude)

    def takes(self, opening: Opening) -> bool:
        """Whether this is the run that the trace is of. Only the first such run is."""
        recorded = self.trace.open
        if opening.kind is RunKind.SCRIPT:
            is_it = recorded.kind == RunKind.SCRIPT and ":" not in opening.link
        else:
            named = opening.kind is not RunKind.FUNCTION or opening.name == recorded.name or self.any_function
            is_it = opening.kind == recorded.kind and opening.kind is not RunKind.LINKED and named
        if is_it and not self.found:
            self.found = True
            return True
        return False
