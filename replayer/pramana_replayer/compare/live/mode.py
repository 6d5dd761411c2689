"""The compare mode: the model is live, and the rest is served."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import orjson

from pramana.capture import served_tree
from pramana.context import Lane, Run
from pramana.seam import Call, Captured, Mode, Perform, Source, Ticket, Wait
from pramana_proto.errors import PramanaError
from pramana_proto.reads import Site
from pramana_proto.trace import Trace
from pramana_proto.words import Kind, Outcome, RunKind
from pramana_replayer.child.driver import end_process
from pramana_replayer.compare.comparison import to_json
from pramana_replayer.compare.judging.reader import counts_tokens
from pramana_replayer.compare.live.effects import aperform, perform
from pramana_replayer.compare.live.live_run import LiveRun, data_of
from pramana_replayer.compare.live.model_calls import ModelCalls
from pramana_replayer.compare.live.pacing import CatchingUp
from pramana_replayer.compare.live.reads import Reads
from pramana_replayer.compare.live.tool_calls import ToolCalls
from pramana_replayer.compare.outcomes import TraceComparison
from pramana_replayer.replay.differences import unrecorded_in

if TYPE_CHECKING:
    from pramana_replayer.compare.live.driver import CompareDriver


class Compare(Mode):
    def __init__(self, driver: "CompareDriver", trace: Trace, run: Run) -> None:
        self.trace_id, self.given = trace.id, trace.input and served_tree(trace.input.bytes())
        self._driver, self._run, self._printed, self._disowned = driver, run, list[str](), False
        with self._failing_closed():
            self._live, self._reads = LiveRun(trace, driver.options, driver.halt), Reads(trace)
            self._models, self._tools = ModelCalls(self._live, driver.allowance, driver.spent), ToolCalls(self._live)

    def begin(self, call: Call) -> Ticket:
        with self._failing_closed():
            return perform(self._models.answer(call), call) if _asks_a_model(call) else self._tools.answer(call)

    async def abegin(self, call: Call) -> Ticket:
        if not _asks_a_model(call):
            return self.begin(call)
        with self._failing_closed():
            return await aperform(self._models.answer(call), call)

    def read(self, source: Source, name: str, lane: Lane, site: Site, perform: Perform, *args: Any) -> Any:
        with self._live.lock:
            return self._reads.value(source, name, lane, site, args)

    def last_wait(self) -> Wait | None:
        return CatchingUp(self._live.pacing) if self._run.lanes else None

    def printed(self, text: Captured) -> None:
        self._printed.append(orjson.loads(data_of(text, self._live, "the script's output")))

    def gap(self, reason: str) -> None:
        self._live.stop(f"a decision could not be captured: {reason}")

    def close(self, outcome: Outcome, result: Captured, detail: str = "") -> None:
        if self._disowned:
            return
        live = self._live
        with self._failing_closed(), live.lock:
            tree = orjson.loads(data_of(result, live, "the run's result"))
            live.unchecked |= unrecorded_in("result", result.data)
            if "stdout" in tree:
                tree["stdout"] = "".join(self._printed) + tree["stdout"]
            self._driver.job.report({"compared": to_json(live.finish(tree)), "steps": len(live.run.acts)})
            if live.trace is self._driver.trace and live.trace.open.kind != RunKind.SCRIPT:
                end_process(tree=True)

    def disown(self) -> None:
        self._live.lock, self._disowned = threading.RLock(), True

    @contextmanager
    def _failing_closed(self) -> Iterator[None]:
        """An error of the comparison's own must not reach the agent, which might catch it and carry on."""
        try:
            yield
        except Exception as error:
            why = error if isinstance(error, PramanaError) else type(error).__name__  # another may quote content
            self._driver.halt(TraceComparison(self.trace_id, problem=f"the comparison failed: {why}"))


def _asks_a_model(call: Call) -> bool:
    return call.kind is Kind.MODEL or counts_tokens(call.form, call.name)
