"""A comparison, as the agent's process sees it."""

from typing import NoReturn

import msgspec

from pramana.context import Run
from pramana.seam import Call, Mode
from pramana_proto.trace import Trace
from pramana_replayer.child.driver import JobDriver, end_process, stay_local
from pramana_replayer.compare.allowance import Allowance
from pramana_replayer.compare.comparison import Options, to_json
from pramana_replayer.compare.live.mode import Compare
from pramana_replayer.compare.live.sandbox import Network
from pramana_replayer.compare.outcomes import Spend, TraceComparison
from pramana_replayer.jobs.job import Job


class CompareDriver(JobDriver):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.options = msgspec.convert(job.options["asked"], Options)
        self.allowance = Allowance(job.options["tally"], self.options.max_calls)
        if not self.options.live_tools:
            Network(job.folder, self.options.allow_hosts, self.on_blocked).close()
            stay_local()

    def mode_for(self, trace: Trace, run: Run) -> Mode:
        return Compare(self, trace, run)

    def refuse(self, call: Call, reason: str) -> NoReturn:
        self.halt(
            TraceComparison(self.trace.id, problem=f"{call.kind} {call.name} at {call.site} was refused: {reason}")
        )

    def halt(self, compared: TraceComparison) -> NoReturn:
        self.job.report({"compared": to_json(compared), "halted": True})
        end_process(tree=True)

    def spent(self, purpose: str, spend: Spend) -> None:
        """At once, so that the cost is known even of a run that is killed."""
        self.job.report({purpose: to_json(spend)})
