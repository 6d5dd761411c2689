"""The agents of a family of traces and what passed between them, as a sequence diagram."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pramana_cli.views.causal_order import Happening
from pramana_cli.views.contents import input_of, output_of
from pramana_cli.views.decisions import peer_of
from pramana_cli.views.family import Family, Place, is_receive, place_of
from pramana_proto.trace import Step
from pramana_proto.words import Kind

MESSAGE, CALL, RETURN = "message", "call", "return"
OUTSIDE = "(outside)"


@dataclass(frozen=True, slots=True)
class Arrow:
    """A message, or one agent's call of another as a tool, or the return from that."""

    kind: str
    source: str
    target: str
    place: Place
    step: Step
    remark: str = ""

    @property
    def text(self) -> str:
        content = output_of(self.step) if self.kind == RETURN or is_receive(self.step) else input_of(self.step)
        said = "" if content is None else f"({content.absent})" if content.absent else content.line
        return f"{self.step.start.name}({said})" if self.kind == CALL else said


@dataclass(frozen=True, slots=True)
class Work:
    """What one agent did by itself, between two arrows."""

    agent: str
    place: Place  # of the first step
    done: Counter[str]

    @property
    def text(self) -> str:
        return ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in self.done.items())  # noqa: RUF001


@dataclass(frozen=True, slots=True)
class Diagram:
    rows: list[Arrow | Work]

    @property
    def agents(self) -> list[str]:
        """In the order of their first appearance."""
        pairs = ((row.source, row.target) if isinstance(row, Arrow) else (row.agent,) for row in self.rows)
        return list(dict.fromkeys(agent for pair in pairs for agent in pair))


def diagram(family: Family, order: Sequence[Happening]) -> Diagram:
    steps = [((one.trace.id, one.what.number), one.what) for one in order if isinstance(one.what, Step)]
    traces = {trace.id: trace for trace in family.traces}
    who = {place: family.agent(traces[place[0]], step.start.agent) for place, step in steps}
    receipts = {place_of(step.end.link): place for place, step in steps if step.end and is_receive(step)}
    callees, returns = _calls(family, steps, who)
    rows: list[Arrow | Work] = []
    busy: dict[str, Work] = {}  # since the last arrow
    acted: dict[str, int] = {}
    sent: dict[Place, int] = {}

    def work(place: Place, name: str) -> None:
        if who[place] not in busy:
            busy[who[place]] = Work(who[place], place, Counter())
            rows.append(busy[who[place]])
        busy[who[place]].done[name] += 1

    def arrow(kind: str, source: str, target: str, place: Place, remark: str = "") -> None:
        rows.append(Arrow(kind, source, target, place, family.steps[place], remark))
        busy.clear()

    for at, (place, step) in enumerate(steps):
        if is_receive(step):
            send = place_of(step.end.link) if step.end else None
            if step.end is None or "error" in (((out := output_of(step)) and out.data) or ()):
                work(place, "waits for a message")
            elif send not in sent:
                arrow(MESSAGE, peer_of(step) or OUTSIDE, who[place], place, "its send is not recorded here")
            elif acted.get(who[place], -1) > sent[send]:  # the arrow alone would make it look as if it came sooner
                work(place, f"receives {family.label(send)}")
        elif step.start.kind == Kind.MESSAGE:
            sent[place] = at
            if place in receipts:
                arrow(MESSAGE, who[place], who[receipts[place]], place)
            else:
                arrow(MESSAGE, who[place], peer_of(step) or OUTSIDE, place, "no receive is recorded")
        elif place in callees:
            arrow(CALL, who[place], callees[place], place)
        else:
            work(place, step.start.model or step.start.name)
        if not is_receive(step):
            acted[who[place]] = at
        for call in returns.get(at, ()):
            arrow(RETURN, callees[call], who[call], call)
    return Diagram(rows)


def _calls(
    family: Family, steps: list[tuple[Place, Step]], who: dict[Place, str]
) -> tuple[dict[Place, str], dict[int, list[Place]]]:
    """The tool steps inside which another agent ran, and after which step each returned."""
    nested = {
        place_of(step.end.link)[0]: place
        for place, step in steps
        if step.end and step.end.link and step.start.kind == Kind.TOOL
    }
    callees = {nested[trace.id]: family.agent(trace, "") for trace in family.traces if trace.id in nested}
    last: dict[Place, int] = {}
    for at, (place, step) in reversed(list(enumerate(steps))):
        last.setdefault(place, at)
        outer = (place[0], step.start.parent) if step.start.parent else nested.get(place[0])
        if outer in who:
            last[outer] = max(last.get(outer, 0), last[place])
            if who[outer] != who[place]:
                callees[outer] = who[place]
    returns = defaultdict(list)
    for place, step in reversed(steps):
        if place in callees and step.end:
            returns[last[place]].append(place)
    return callees, returns
