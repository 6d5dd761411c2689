"""What the comparison of one trace found."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pramana_proto.neutral import Usage


class Outcome(StrEnum):
    """Each step gets exactly one: the first that fits, in this order."""

    SUPERSEDED = "superseded"
    REORDERED = "reordered"
    HALTED = "halted"
    UNSTABLE = "unstable"
    CONSEQUENT = "consequent"
    ERRORED = "errored"
    BEHAVIOURAL = "behavioural"
    COSMETIC = "cosmetic"
    UNCHANGED = "unchanged"


def no_counts() -> dict[str, int]:
    return dict.fromkeys((outcome.value for outcome in Outcome), 0)


class How(StrEnum):
    CHANGED = "changed"
    ADDED = "added"  # there is no `old`
    MISSING = "missing"  # there is no `new`
    MOVED = "moved"  # `old` names the call that the recording made first
    FAILED = "failed"  # `new` is the error
    RECOVERED = "no longer fails"  # `old` is the error


@dataclass(frozen=True, slots=True)
class Change:
    how: How
    subject: str  # a tool's name, or "output" (a structured reply), "model", "refusal", "message" or "result"
    path: str = ""  # into the arguments or the value, as ".flights[0].date"; empty for the whole
    old: Any = None  # JSON data
    new: Any = None

    @property
    def title(self) -> str:
        """Such as "refund.amount changed"."""
        return f"{self.subject}{self.path} {self.how}"


class Verdict(StrEnum):
    NOISE = "noise"  # the original made the very same change
    CONFIRMED = "confirmed"  # the original agreed with the recording
    INCONCLUSIVE = "inconclusive"  # the original did a third thing
    NOT_RUN = "not run"


@dataclass(frozen=True, slots=True)
class Control:
    verdict: Verdict
    note: str  # a sentence for people
    runs: int = 0
    changes: tuple[Change, ...] = ()  # the third thing, against the recording


@dataclass(frozen=True, slots=True)
class ComparedStep:
    """A step of either run, or a matched pair."""

    outcome: Outcome
    kind: str  # model, tool, message or result
    name: str
    agent: str = ""
    lane: str = ""
    site: str = ""  # such as "agent.py:41 in handle()"
    recorded: int | None = None  # the step's number in the trace; None if only the new run made it; 0 for the result
    live: int | None = None  # the same in the new run
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True, slots=True)
class Finding:
    """A root, with what followed from it."""

    outcome: Outcome
    step: ComparedStep
    control: Control
    consequences: tuple[ComparedStep, ...] = ()

    @property
    def title(self) -> str:
        return ", ".join(dict.fromkeys(change.title for change in self.step.changes))


@dataclass(frozen=True, slots=True)
class Prose:
    """Wording that changed: a reply, a message, a string of the result, or an ignored argument."""

    subject: str  # such as "reply" or "result.stdout"
    site: str
    recorded: int | None  # the step's number in the trace
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class Spend:
    calls: int = 0
    usage: Usage = field(default_factory=Usage)

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.calls + other.calls, self.usage + other.usage)


@dataclass(frozen=True, slots=True)
class TraceComparison:
    id: str  # of the trace
    name: str = ""
    head: str = ""  # the hash at the end of the trace's chain, in hex
    compared: int = 0  # steps; the counts sum to it
    counts: dict[str, int] = field(default_factory=no_counts)
    findings: tuple[Finding, ...] = ()  # the standing roots
    noise: tuple[Finding, ...] = ()  # the unstable ones
    prose: tuple[Prose, ...] = ()
    steps: tuple[ComparedStep, ...] = ()  # all of them, in order
    problem: str = ""  # why the trace, or a part that the change touches, went uncompared
    agent_failed: bool = False  # the command made none of the recorded calls
    not_exercised: tuple[str, ...] = ()  # one entry for each model call inside a tool that was served whole
    unchecked: tuple[str, ...] = ()  # arguments and results that could not be recorded, and so not compared
    blocked: tuple[str, ...] = ()  # connections that the sandbox refused
    network: str = ""  # how the network was closed; empty if it was open
    recorded: Spend = Spend()
    live: Spend = Spend()
    control: Spend = Spend()
    erased: bool = False  # the trace was erased since, and of the findings only their outcomes remain
