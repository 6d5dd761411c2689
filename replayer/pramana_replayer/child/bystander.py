"""The mode of every run in the process but the one that the trace is of."""

from typing import TYPE_CHECKING, Any

from pramana.context import Lane
from pramana.seam import Call, Captured, Mode, Opening, Perform, Source, Ticket
from pramana_proto.reads import Site
from pramana_proto.words import IMPORT_LANE, Outcome, RunKind
from pramana_replayer.replay.expected import Expected
from pramana_replayer.replay.read_table import ReadTable, decoded
from pramana_replayer.replay.serving_table import ServingTable

if TYPE_CHECKING:
    from pramana_replayer.child.driver import JobDriver


class Bystander(Mode):
    """For the process around a function or request. It gets what start-up read and did, and may do nothing more."""

    def __init__(self, driver: "JobDriver", opening: Opening, imports: ReadTable, prelude: ServingTable) -> None:
        self._driver, self._opening, self._imports, self._prelude = driver, opening, imports, prelude
        self.trace_id = "bystander"

    def begin(self, call: Call) -> Ticket:
        if call.nested_run or call.enter:
            return Ticket()
        found = self._prelude.claim(call, call.place.lane.id, concurrent=True) if call.input.data else None
        if isinstance(found, Expected) and found.step.output:
            ticket = Ticket()
            ticket.live, ticket.payload, ticket.outcome = False, found.step.output.bytes(), found.outcome
            return ticket
        if ":child-" in self._opening.link:
            self._driver.refuse(call, "it is in a child process that took no step in the recording")
        self._driver.refuse(
            call, f"it is outside the recorded run, which is one call of {self._driver.trace.open.name}"
        )

    def read(self, source: Source, name: str, lane: Lane, site: Site, perform: Perform, *args: Any) -> Any:
        read = self._imports.take(name, (IMPORT_LANE, 0), site)
        if read is not None:
            return decoded(source, read)
        return perform(*args) if perform else args[0]

    def close(self, outcome: Outcome, result: Captured, detail: str = "") -> None:
        if self._opening.kind is RunKind.SCRIPT and outcome is Outcome.RAISED:
            self._driver.job.report({"crashed": detail})
