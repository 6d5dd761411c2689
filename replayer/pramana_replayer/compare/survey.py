"""What a corpus holds, found before anything runs: for the notice, and for checking the options."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from pramana_proto.errors import DamagedError
from pramana_proto.http import Reply, Request
from pramana_proto.neutral import Usage, read_answer
from pramana_proto.trace import Step, Trace, read_trace
from pramana_proto.words import Form, Kind
from pramana_replayer.compare.judging.acts import NOT_GENERATION
from pramana_replayer.compare.judging.wording import short_name
from pramana_replayer.compare.outcomes import Spend
from pramana_replayer.traces.companions import children
from pramana_replayer.traces.refs import Selected


@dataclass(slots=True)
class Survey:
    traces: int = 0
    tool_sites: set[tuple[str, str, str, int]] = field(default_factory=set)
    tool_calls: Counter[str] = field(default_factory=Counter)  # by name; a sandbox serves these
    asked: set[str] = field(default_factory=set)  # the tools that models asked for
    entered: set[str] = field(default_factory=set)  # the tools that run in every mode
    generating: set[str] = field(default_factory=set)  # model names
    other_models: set[str] = field(default_factory=set)
    outside_tools: Spend = field(default_factory=Spend)
    inside_tools: Spend = field(default_factory=Spend)
    hosts: set[str] = field(default_factory=set)  # that the recordings reached outside any tool

    @property
    def unwrapped(self) -> set[str]:
        """Tools that a model asked for and that left no step of their name."""
        wrapped = {*self.tool_calls, *self.entered}
        return self.asked - wrapped - set(map(short_name, wrapped))

    def add(self, trace: Trace) -> None:
        self.hosts |= {note.detail for note in trace.notes if note.name == "network"}
        hidden: set[int] = set()
        for step in trace.steps:
            start, inside = step.start, step.start.parent in hidden
            if inside or not start.enter:
                hidden.add(start.step)
            if start.kind == Kind.MODEL:
                self._add_model_call(step, inside=inside)
            elif start.kind == Kind.TOOL and start.enter:
                self.entered.add(start.name)
            elif start.kind == Kind.TOOL and not inside:
                self.tool_sites.add((start.name, start.module, start.function, start.line))
                self.tool_calls[start.name] += 1

    def _add_model_call(self, step: Step, *, inside: bool) -> None:
        if step.start.name in NOT_GENERATION:
            self.other_models.add(step.start.model)
            return
        self.generating.add(step.start.model)
        spend = Spend(1, Usage(step.end.input_tokens, step.end.output_tokens) if step.end else Usage())
        if inside:
            self.inside_tools += spend
            return
        self.outside_tools += spend
        if step.input and step.output and step.start.form == Form.HTTP:
            answer = read_answer(Request.unpack(step.input.bytes()), Reply.unpack(step.output.bytes()))
            self.asked |= {call.name for call in answer.tool_calls if not call.hosted} if answer else set()


def survey_of(chosen: Iterable[Selected]) -> Survey:
    survey = Survey()
    for selected in chosen:
        survey.traces += 1
        with suppress(DamagedError):  # its own comparison says so
            survey.add(trace := selected.load()[0])
            for child in children(trace, selected.store):
                survey.add(read_trace(child.id, child.entries))
    return survey
