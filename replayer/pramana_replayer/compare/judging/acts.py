"""A step of either run, reduced to what the classifier judges."""

import sys
from dataclasses import dataclass, field

from pramana_proto.neutral import Usage
from pramana_proto.reads import Site
from pramana_proto.words import ROOT_LANE, Kind
from pramana_replayer.compare.judging.wording import Parted
from pramana_replayer.compare.outcomes import Control

RESULT = "result"
NEVER = sys.maxsize
NOTHING = Parted(None, {}, "null")
CANCELLED = "cancelled"
TOKEN_COUNT = "token count"
NOT_GENERATION = {
    TOKEN_COUNT,
    "embeddings",
    "rerank",
    "moderations",
    "speech",
    "transcriptions",
    "translations",
    "images",
}


@dataclass(frozen=True, slots=True)
class Asked:
    """A tool call in a model's reply."""

    name: str
    given: Parted
    id: str = ""

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.given.key


@dataclass(frozen=True, slots=True)
class Question:
    """What tells one model request from another."""

    api: str = ""  # empty if no reader knows it
    model: str = ""
    digest: bytes = b""
    topic: bytes = b""  # stands for the last thing that the user said; empty if the request does not hold it
    length: int = 0  # messages
    users: int = 0  # those of the user
    answers: tuple[str, ...] = ()  # the ids of the tool results that it ends with
    streamed: bool = False


@dataclass(slots=True, eq=False)
class Act:
    number: int
    kind: str
    name: str
    start: int  # places in the run's order
    end: int = NEVER
    lane: str = ROOT_LANE
    agent: str = ""
    site: Site = field(default_factory=Site)
    peer: str = ""
    read_only: bool = False
    entered: bool = False  # performed in every mode, as is a message within one run
    sent_by: int = 0  # the step that sent what this one received
    given: Parted = NOTHING  # a tool's arguments, a message, a structured reply or the result
    error: str = ""
    error_kind: str = ""

    question: Question = Question()
    calls: tuple[Asked, ...] = ()
    waits: bool = False  # the reply asks the agent to run a tool
    text: str = ""
    embedded: Parted = NOTHING  # data within that text, where it is not all structured
    refusal: str = ""
    answered_by: str = ""
    usage: Usage = field(default_factory=Usage)
    partial: bool = False  # the agent did not wait for all of the reply
    cut_off: bool = False  # at the token limit
    unread: bool = False  # no reader knows the reply, and `text` is its digest
    outage: bool = False

    halted: bool = False  # the sandbox stopped here
    ahead: str = ""  # the call that had to come first, if that is why
    misuse: str = ""  # how the agent used a served result in another way than recorded, if that is why
    control: Control | None = None
    against: "Act | None" = None  # the recorded step whose request the control sent

    @property
    def generates(self) -> bool:
        return self.kind == Kind.MODEL and self.name not in NOT_GENERATION

    @property
    def measures(self) -> bool:
        """It only measures a text, so there may be more or fewer of it as prose changes."""
        return self.name in ("embeddings", TOKEN_COUNT)


@dataclass(slots=True)
class Run:
    acts: list[Act] = field(default_factory=list)  # in the order in which they started
    result: Act | None = None  # None if the run was stopped
    problem: str = ""  # why it was stopped, where that is no finding
