"""The new run as it happens: its steps and its end."""

import gc
import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any, NoReturn

from pramana.seam import Call, Captured
from pramana_proto.trace import Trace
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.words import Form
from pramana_proto.words import Outcome as Ending
from pramana_replayer.compare.comparison import Options
from pramana_replayer.compare.judging.acts import NEVER, Act, Run
from pramana_replayer.compare.judging.classifier import classify
from pramana_replayer.compare.judging.reader import Reader
from pramana_replayer.compare.judging.referee import Referee
from pramana_replayer.compare.live.pacing import Pacing
from pramana_replayer.compare.outcomes import Outcome, Spend, TraceComparison
from pramana_replayer.compare.swap import new_name
from pramana_replayer.replay.differences import unrecorded_in


class LiveRun:
    """`halt` reports a comparison and ends the process tree, so that no `except` of the agent's can go on."""

    def __init__(self, trace: Trace, options: Options, halt: Callable[[TraceComparison], NoReturn]) -> None:
        self.trace, self.options, self._halt = trace, options, halt
        self.reader = Reader(options.ignore)
        self.recorded, self._left_out = self.reader.recorded_run(trace, inside_tools=options.live_tools)
        self.steps = {step.number: step for step in trace.steps}
        self.referee, self.pacing = Referee(self.recorded), Pacing(self.recorded.acts)
        self.run, self.lock = Run(), threading.RLock()
        self.unchecked: dict[str, None] = {}
        self._ticks = count(1)

    def start(self, call: Call) -> Act:
        if call.input.data is None:
            self.stop(f"{call.kind} {call.name} could not be read: {call.input.gap}")
        site, place = call.site, call.place
        with self.lock:
            record = Record(
                step=len(self.run.acts) + 1,
                seq=next(self._ticks),
                kind=call.kind,
                name=call.name,
                form=call.form,
                lane=place.lane.id,
                agent=place.agent,
                module=site.module,
                function=site.function,
                file=site.file,
                line=site.line,
                read_only=call.read_only,
                enter=call.enter,
                model=call.model,
                peer=call.peer,
            )
            if call.form == Form.VALUE:
                self.unchecked |= unrecorded_in(call.name, call.input.data)
            self.run.acts.append(act := self.reader.started(record, call.input.data))
            return act

    def end(self, act: Act, call: Call, outcome: str, payload: bytes | None, link: str = "", peer: str = "") -> None:
        with self.lock:
            record = Record(trace_id=self.trace.id, form=call.form, outcome=outcome, link=link, peer=peer)
            record.seq = next(self._ticks)
            self.reader.ended(act, record, call.input.data or b"", payload)

    def touch(self, act: Act) -> None:
        """The agent gets a step's result only now."""
        with self.lock:
            act.end = next(self._ticks)

    def stop(self, problem: str = "") -> NoReturn:
        """With no problem, the sandbox has halted at a step."""
        with self.lock:
            self.run.problem = problem
            self._halt(self._compared())

    def finish(self, result: dict[str, Any]) -> TraceComparison:
        with self.lock:
            for act in self.run.acts:
                if act.end == NEVER:
                    self.reader.ended(act, Record(seq=next(self._ticks), outcome=Ending.CANCELLED), b"", None)
            self.run.result = self.reader.result(self.trace.open.kind, result)
            return self._compared()

    def _compared(self) -> TraceComparison:
        gc.disable()  # the process is about to end, and a collection would go through both runs
        compared = classify(self.trace.id, self.recorded, self.run)
        if compared.problem and compared.counts[Outcome.HALTED] and not compared.findings:
            compared = TraceComparison(compared.id, problem=compared.problem)
        return replace(
            compared,
            problem=compared.problem or self._untouched(),
            unchecked=tuple(self.unchecked),
            recorded=sum((Spend(1, act.usage) for act in self.recorded.acts if act.generates), Spend()),
            not_exercised=tuple(f"{act.question.model or act.name} inside {act.peer}" for act in self._left_out),
        )

    def _untouched(self) -> str:
        """How the change went untried here, if it did."""
        models = self.options.models
        for act in self._left_out:
            swapped = new_name(models, act.question.model, generates=act.generates)
            if swapped or (act.generates and not any(other.generates for other in self.recorded.acts)):
                return f"{act.question.model} is called inside {act.peer}, which was served whole"
        asked = {act.question.model for act in self.run.acts}
        for old in {act.question.model for act in self.recorded.acts} & set(models) - {""}:
            if self.run.result and self.run.acts and models[old] not in asked:
                return f"the live code never asked for {old}, so {models[old]} was not tried"
        return ""


def data_of(captured: Captured, run: LiveRun, what: str) -> bytes:
    if captured.data is None:
        run.stop(f"{what} could not be read: {captured.gap}")
    return captured.data
