"""What a replay finds."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self


class Verdict(StrEnum):
    EXACT = "exact"
    EQUIVALENT = "equivalent"
    DIVERGED = "diverged"
    INCOMPLETE = "incomplete"


@dataclass(frozen=True, slots=True)
class Divergence:
    """Either a value that differs (`path`, `old`, `new`), or something else that `reason` tells."""

    reason: str
    site: str = ""
    decision: str = ""  # such as "tool refund"
    path: str = ""
    old: Any = None
    new: Any = None


@dataclass(frozen=True, slots=True)
class Replayed:
    id: str
    verdict: Verdict
    name: str = ""
    divergences: tuple[Divergence, ...] = ()  # for an incomplete trace, where and why it stops
    drifts: tuple[str, ...] = ()  # what makes it equivalent and not exact
    notes: tuple[str, ...] = ()
    served: int = 0  # steps
    redacted_matches: int = 0  # steps that were matched on redacted values
    blocked: tuple[str, ...] = ()  # connections
    network_block: str = ""  # the level that held
    seconds: float = 0.0
    output: str = ""  # the end of what the program wrote, unless that was passed through
    unchecked: tuple[str, ...] = ()  # arguments and results that could not be recorded, and so not compared

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        lists: dict[str, Any] = {name: tuple(data[name]) for name in ("drifts", "notes", "blocked", "unchecked")}
        divergences = tuple(Divergence(**divergence) for divergence in data["divergences"])
        return cls(**data | lists | dict[str, Any](verdict=Verdict(data["verdict"]), divergences=divergences))

    def exit_code(self, *, strict: bool = False) -> int:
        codes = {Verdict.EXACT: 0, Verdict.EQUIVALENT: int(strict), Verdict.DIVERGED: 1, Verdict.INCOMPLETE: 4}
        return codes[self.verdict]
