"""A comparison over a corpus: what was asked, the totals, and the findings grouped by their change."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from pramana_replayer.compare.outcomes import Finding, Outcome, Spend, TraceComparison, no_counts

EXAMPLES = 3
_INDEX = re.compile(r"\[\d+\]")


@dataclass(frozen=True, slots=True)
class Options:
    models: dict[str, str] = field(default_factory=dict)  # old name to new; the old name "" stands for any
    ignore: tuple[str, ...] = ()
    allow_hosts: tuple[str, ...] = ()
    live_tools: bool = False
    control_runs: int = 1
    max_calls: int | None = None
    fail_on: tuple[str, ...] = ()
    shard: tuple[int, int] = (1, 1)


@dataclass(frozen=True, slots=True)
class Heading:
    id: str  # 32 hex digits
    time: int  # nanoseconds since the epoch
    change_id: str
    selected: int  # traces; more than were stored if the comparison was interrupted
    options: Options = Options()


@dataclass(slots=True)
class Group:
    """The findings of a corpus that are the same change."""

    title: str  # such as "refund.amount changed"
    outcome: Outcome
    traces: int = 0
    controls: Counter[str] = field(default_factory=Counter)  # findings by the control's verdict
    examples: list[tuple[str, Finding]] = field(default_factory=list)  # the first few, each with its trace's id


@dataclass(slots=True)
class Totals:
    traces: int = 0
    flagged: int = 0  # traces with a standing finding
    uncompared: int = 0  # traces with a problem, and those never started
    agent_failed: int = 0
    findings: int = 0
    counts: dict[str, int] = field(default_factory=no_counts)
    groups: list[Group] = field(default_factory=list)  # the widest first
    noise: list[Group] = field(default_factory=list)
    problems: Counter[str] = field(default_factory=Counter)  # traces by reason
    not_exercised: Counter[str] = field(default_factory=Counter)
    unchecked: Counter[str] = field(default_factory=Counter)  # traces, by argument
    blocked: Counter[str] = field(default_factory=Counter)
    networks: Counter[str] = field(default_factory=Counter)
    prose: int = 0
    recorded: Spend = field(default_factory=Spend)
    live: Spend = field(default_factory=Spend)
    control: Spend = field(default_factory=Spend)

    @property
    def compared(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True)
class Comparison:
    heading: Heading
    traces: Iterable[TraceComparison]  # may be gone through many times; a stored comparison reads them anew each time

    @cached_property
    def totals(self) -> Totals:
        totals = Totals()
        groups: dict[tuple[str, Outcome], Group] = {}
        for trace in self.traces:
            _add(totals, trace)
            _group(groups, trace)
        if unstarted := max(self.heading.selected - totals.traces, 0):
            totals.problems["the comparison ended before their turn"] = unstarted
            totals.traces += unstarted
        totals.uncompared = totals.problems.total()
        for group in sorted(groups.values(), key=lambda group: -group.traces):
            (totals.noise if group.outcome is Outcome.UNSTABLE else totals.groups).append(group)
        return totals


def to_json(value: Any) -> Any:
    """Any of the comparison's dataclasses as JSON data."""
    return msgspec.to_builtins(value)


def _add(totals: Totals, trace: TraceComparison) -> None:
    totals.traces += 1
    totals.flagged += bool(trace.findings)
    totals.agent_failed += trace.agent_failed
    totals.findings += len(trace.findings)
    totals.prose += len(trace.prose)
    for outcome in totals.counts:
        totals.counts[outcome] += trace.counts.get(outcome, 0)
    totals.problems.update(filter(None, [trace.problem]))
    totals.networks.update(filter(None, [trace.network]))
    totals.not_exercised.update(trace.not_exercised)
    totals.unchecked.update(trace.unchecked)
    totals.blocked.update(trace.blocked)
    totals.recorded += trace.recorded
    totals.live += trace.live
    totals.control += trace.control


def _group(groups: dict[tuple[str, Outcome], Group], trace: TraceComparison) -> None:
    seen = set()
    for finding in trace.findings + trace.noise:
        titles = dict.fromkeys(_INDEX.sub("[]", change.title) for change in finding.step.changes)
        key = ", ".join(titles) or "a change whose trace was erased", finding.outcome
        group = groups.setdefault(key, Group(*key))
        group.controls[finding.control.verdict.value] += 1
        if key not in seen:
            seen.add(key)
            group.traces += 1
            if len(group.examples) < EXAMPLES:
                group.examples.append((trace.id, finding))
