"""The new run as it happens: its steps, the reads that it is served, and its end."""

import copy
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any, NoReturn

from pramana.context import Lane
from pramana.seam import Call, Captured, Source
from pramana_proto.reads import Site
from pramana_proto.trace import Trace
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.words import Form
from pramana_proto.words import Outcome as Ending
from pramana_replayer.compare.comparison import Options
from pramana_replayer.compare.judging import acts
from pramana_replayer.compare.judging.acts import NEVER, Act, Run
from pramana_replayer.compare.judging.classifier import classify
from pramana_replayer.compare.judging.referee import Referee
from pramana_replayer.compare.judging.wording import Ignored
from pramana_replayer.compare.live.pacing import Pacing
from pramana_replayer.compare.outcomes import Outcome, Spend, TraceComparison
from pramana_replayer.compare.swap import new_name
from pramana_replayer.replay.differences import unrecorded_in
from pramana_replayer.replay.positions import Positions
from pramana_replayer.replay.read_table import ReadTable, decoded

_COUNT = re.compile(r"#\d+")
_MOST_SIBLINGS = 200


class LiveRun:
    """`halt` reports a comparison and ends the process tree, so that no `except` of the agent's can go on."""

    def __init__(self, trace: Trace, options: Options, halt: Callable[[TraceComparison], NoReturn]) -> None:
        self.trace, self.options, self._halt = trace, options, halt
        self.ignored = Ignored(options.ignore)
        self.recorded, self._left_out = acts.recorded_run(trace, self.ignored, inside_tools=options.live_tools)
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
            self.run.acts.append(act := acts.started(record, call.input.data, self.ignored))
            return act

    def end(self, act: Act, call: Call, outcome: str, payload: bytes | None, link: str = "", peer: str = "") -> None:
        with self.lock:
            record = Record(trace_id=self.trace.id, form=call.form, outcome=outcome, link=link, peer=peer)
            record.seq = next(self._ticks)
            acts.ended(act, record, call.input.data or b"", payload, self.ignored)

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
                    acts.ended(act, Record(seq=next(self._ticks), outcome=Ending.CANCELLED), b"", None, self.ignored)
            self.run.result = acts.result(self.trace.open.kind, result, self.ignored)
            return self._compared()

    def _compared(self) -> TraceComparison:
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


class Reads:
    """Clock, random and input reads, by lane and site. Unlike a replay, this cannot count on the steps between them."""

    def __init__(self, trace: Trace) -> None:
        flat = copy.copy(trace)
        flat.reads = [read._replace(epoch=0) for read in trace.reads]
        self._table = ReadTable(flat, lambda _: None)
        lanes = dict.fromkeys(read.lane for read in trace.reads if read.site.file)
        self._positions = Positions([*(read.lane for read in trace.reads), *(step.start.lane for step in trace.steps)])
        self._siblings: dict[str, list[str]] = defaultdict(list)
        for lane in lanes:
            self._siblings[_COUNT.sub("", lane)].append(lane)

    def value(self, source: Source, name: str, lane: Lane, site: Site, args: tuple[Any, ...]) -> Any:
        own = self._positions.name(lane.id)
        # Where a framework makes a lane for each turn, their counts shift with the number of turns.
        siblings = self._siblings.get(_COUNT.sub("", own), [])[:_MOST_SIBLINGS] if site.file and not lane.direct else []
        for recorded in (own, *siblings) if siblings else ():
            if read := self._table.take(name, (recorded, 0), site):
                return decoded(source, read)
        return self._table.value(source, name, (own, 0), site, args)


def data_of(captured: Captured, run: LiveRun, what: str) -> bytes:
    if captured.data is None:
        run.stop(f"{what} could not be read: {captured.gap}")
    return captured.data
