"""A trace together with those that it started or exchanged messages with."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pramana_exporter.store import Filter, Store
from pramana_proto.trace import Step, Trace
from pramana_proto.words import Kind

MOST_LINKED = 50  # a long-lived worker may have talked to every trace in the store

Place = tuple[str, int]  # a trace's id and a step's number, or 0 for the trace as a whole


def place_of(link: str) -> Place:
    trace_id, _, step = link.partition(":")
    return trace_id, int(step) if step.isdecimal() and len(step) <= 20 else 0


def is_receive(step: Step) -> bool:
    return step.start.kind == Kind.MESSAGE and step.start.name == "receive"


@dataclass(frozen=True)
class Family:
    traces: Sequence[Trace]  # the first is the one that was asked for
    absent: Sequence[str] = ()  # linked traces that the store does not have
    cut: bool = False  # more traces are linked than are here

    @property
    def first(self) -> Trace:
        return self.traces[0]

    @cached_property
    def steps(self) -> dict[Place, Step]:
        return {(trace.id, step.number): step for trace in self.traces for step in trace.steps}

    def label(self, place: Place) -> str:
        """How a step is named: `#3` in the first trace, and `1f0c9a2e#3` in another."""
        trace_id, number = place
        if not number:
            return trace_id[:8]
        return f"#{number}" if trace_id == self.first.id else f"{trace_id[:8]}#{number}"

    def agent(self, trace: Trace, named: str) -> str:
        """Who decided: the named agent, or else the run."""
        if named:
            return named
        name = trace.open.name or "run"
        return f"{name} {trace.id[:8]}" if name in self._shared_names else name

    @cached_property
    def _shared_names(self) -> set[str]:
        names = Counter(trace.open.name or "run" for trace in self.traces)
        return {name for name, count in names.items() if count > 1}


def gather(store: Store, named: Sequence[Trace]) -> Family:
    """Follow links to nested runs, child processes and both ends of messages, but not up to a run's parent."""
    found, waiting = {trace.id: trace for trace in named}, deque(named)
    absent: dict[str, None] = {}
    while waiting:
        for linked in _linked(store, waiting.popleft()):
            if linked in found or linked in absent:
                continue
            if len(found) + len(absent) >= len(named) + MOST_LINKED:
                return Family(list(found.values()), list(absent), cut=True)
            if store.summary(linked) is None:
                absent[linked] = None
            else:
                found[linked] = store.trace(linked)
                waiting.append(found[linked])
    return Family(list(found.values()), list(absent))


def _linked(store: Store, trace: Trace) -> Iterator[str]:
    for step in trace.steps:
        if step.end is not None and step.end.link:
            yield place_of(step.end.link)[0]
    most = MOST_LINKED + 2
    for wanted in (Filter(linked_from=trace.id, limit=most), Filter(received_from=trace.id, limit=most)):
        yield from (summary.id for summary in reversed(store.find(wanted)))
