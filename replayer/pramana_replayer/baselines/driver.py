"""Recording a run again, as the agent's process sees it: everything is live but the run's input."""

import os
import sys

from msgspec.structs import replace

from pramana import script, startup
from pramana.capture import served_tree
from pramana.context import Run
from pramana.recording.recorder import Recorder, Recording
from pramana.seam import Captured, Driver, Mode, Opening
from pramana_proto.words import Outcome, RunKind
from pramana_replayer.child.driver import JobDriver, end_process


class RerecordDriver(JobDriver):
    def start(self, tools: str, runs: str) -> None:
        for name, names in (("PRAMANA_TOOLS", tools), ("PRAMANA_RUNS", runs)):
            if unique := ",".join(dict.fromkeys(filter(None, names.split(",")))):
                os.environ[name] = unique
        startup.record(self._around)

    def at_end(self) -> None:
        """Close the process's own trace, and deliver."""
        if script.script:
            script.script.end()

    def open(self, opening: Opening, run: Run) -> Mode:
        if not self.takes(opening):
            return self._recording.open(opening, run)
        assert self.trace.input is not None
        given, own_arguments = None, opening.kind is RunKind.SCRIPT and len(sys.argv) > 1
        # A request needs nothing here: the entry point hands it over, as a server would.
        if opening.kind in (RunKind.FUNCTION, RunKind.SCRIPT) and not own_arguments:
            given = served_tree(self.trace.input.bytes())
            opening = replace(opening, input=Captured(self.trace.input.bytes()))
        mode = _Again(self._recording, opening, run)
        mode.given, mode.is_last = given, opening.kind is RunKind.FUNCTION and not self.job.options["entry"]
        self.job.report({"recorded": mode.trace_id, "own_arguments": own_arguments})
        return mode

    def _around(self, recording: Recording) -> Driver:
        self._recording = recording
        return self


class _Again(Recorder):
    is_last = False  # the process ends with this run, as it does in a replay

    def close(self, outcome: Outcome, result: Captured, detail: str = "") -> None:
        super().close(outcome, result, detail)
        if self.is_last:
            end_process()
