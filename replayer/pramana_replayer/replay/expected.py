"""The recorded steps that a replay is to meet."""

from pramana_proto.trace import Step, Trace
from pramana_proto.words import Kind, Outcome
from pramana_replayer.replay.turns import JUST_AFTER

DELIVERED = (Outcome.RETURNED, Outcome.RAISED)  # a cancellation or an abandonment is the agent's own doing


class Expected:
    """A step, with what serving it needs read out of its records once."""

    __slots__ = (
        "begins",
        "delivered",
        "enter",
        "epoch",
        "lane",
        "link",
        "marks",
        "name",
        "number",
        "outcome",
        "redacted",
        "site",
        "step",
        "takes",
    )

    def __init__(self, step: Step, epoch: int) -> None:
        start, end = step.start, step.end
        self.step, self.number, self.lane = step, start.step, start.lane
        self.epoch = epoch  # how many steps its lane had started, this one included
        self.name, self.site = (start.agent, start.kind, start.name, start.peer), (start.module, start.function)
        self.enter, self.redacted = start.enter, start.redacted
        self.outcome, self.link = (end.outcome, end.link) if end else (Outcome.CANCELLED, "")
        self.begins, self.marks = start.marks[0], end.marks[:] if end else [0]
        self.takes = 0  # for a receive of a send in its own run: the first turn at which its message is there
        # The marks at which something reached the agent.
        self.delivered = [*filter(None, self.marks if self.outcome in DELIVERED else self.marks[:-1])]


def expected_steps(trace: Trace) -> list[Expected]:
    """All but those inside a step that is served whole."""
    entered, epochs, found = {0}, dict[str, int](), []
    for step in trace.steps:
        if step.start.parent in entered:
            lane = step.start.lane
            epoch = epochs[lane] = epochs.get(lane, 0) + 1
            found.append(Expected(step, epoch))
            if step.start.enter:
                entered.add(step.number)
    for receive, send in messages_within(trace, found):
        if receive.delivered:
            receive.takes = max(receive.begins, send.begins) + JUST_AFTER
    return found


def messages_within(trace: Trace, steps: list[Expected]) -> list[tuple[Expected, Expected]]:
    """Each receive whose send is in the run too, with that send."""
    messages = {f"{trace.id}:{one.number}": one for one in steps if one.step.start.kind == Kind.MESSAGE}
    return [(one, messages[one.link]) for one in messages.values() if one.link in messages]


def label(step: Step) -> str:
    return f"{step.start.kind} {step.start.name}"
