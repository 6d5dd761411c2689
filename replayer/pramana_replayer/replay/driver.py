"""A replay, as the agent's process sees it."""

from dataclasses import asdict
from typing import NoReturn

from pramana.context import Run
from pramana.seam import Call, Mode
from pramana_proto.trace import Trace
from pramana_proto.words import RunKind
from pramana_replayer.child import network
from pramana_replayer.child.driver import JobDriver, end_process, stay_local
from pramana_replayer.jobs.job import Job
from pramana_replayer.replay.mode import Replay
from pramana_replayer.replay.verdicts import Divergence, Replayed, Verdict


class ReplayDriver(JobDriver):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        network.refuse_in_python(self.on_blocked)
        stay_local()

    def mode_for(self, trace: Trace, run: Run) -> Mode:
        def finish(replayed: Replayed) -> None:
            self.job.report({"replayed": asdict(replayed)})
            if trace is self.trace and trace.open.kind != RunKind.SCRIPT and not self.job.options.get("entry"):
                end_process()

        return Replay(trace, run, finish, self._halt, ignore_output=self.job.options.get("ignore_output", False))

    def refuse(self, call: Call, reason: str) -> NoReturn:
        divergence = Divergence(reason, str(call.site), f"{call.kind} {call.name}")
        self._halt(Replayed(self.trace.id, Verdict.DIVERGED, self.trace.open.name, (divergence,)))

    def _halt(self, replayed: Replayed) -> NoReturn:
        self.job.report({"replayed": asdict(replayed), "halted": True})
        end_process(tree=True)
