"""Which recorded step, if any, answers a live call. Pure: calls in, matches out."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from pramana.seam import Call
from pramana_proto.reads import Site
from pramana_proto.trace import Step, Trace
from pramana_proto.words import Form
from pramana_replayer.replay.differences import Difference, differences, input_of

_MOST_DIFFERENCES = 5
_NEAR = 256


@dataclass(frozen=True, slots=True)
class Asked:
    """A live call, in the terms of a record."""

    agent: str
    kind: str
    name: str
    peer: str
    form: str
    model: str
    site: Site
    input: bytes
    redacted: bool = False

    @classmethod
    def of(cls, call: Call) -> "Asked":
        data, redacted, _ = call.input
        return cls(
            call.place.agent, call.kind, call.name, call.peer, call.form, call.model, call.site, data or b"", redacted
        )


class Match(NamedTuple):
    step: Step
    epoch: int  # how many steps its lane had started, this one included
    moved: bool


class Miss(NamedTuple):
    reason: str
    expected: Step | None = None
    differences: tuple[Difference, ...] = ()


def visible_steps(trace: Trace) -> list[Step]:
    """The steps that a replay meets: all but those inside a step that is served whole."""
    entered, visible = {0}, []
    for step in trace.steps:
        if step.start.parent in entered:
            visible.append(step)
            if step.start.enter:
                entered.add(step.number)
    return visible


def label(step: Step) -> str:
    return f"{step.start.kind} {step.start.name}"


class ServingTable:
    """A step is served when agent, kind, name, site and input match, and it is the next of its lane."""

    def __init__(self, steps: Iterable[Step]) -> None:
        # Unserved steps in order, with their epochs. A plain dict would walk past every served one to find its first.
        self._lanes: dict[str, OrderedDict[Step, int]] = {}
        self._by_site: dict[tuple[str, ...], OrderedDict[Step, None]] = {}
        for step in steps:
            lane = self._lanes.setdefault(step.start.lane, OrderedDict())
            lane[step] = len(lane) + 1
            self._by_site.setdefault(_name_and_site(step), OrderedDict())[step] = None

    def next_in(self, lane: str) -> Step | None:
        return next(iter(self._lanes.get(lane, ())), None)

    def unserved(self) -> list[Step]:
        return sorted((step for lane in self._lanes.values() for step in lane), key=lambda step: step.number)

    def claim(self, asked: Asked, lane: str, *, concurrent: bool = False) -> Match | Miss:
        """`lane` breaks ties among identical calls, and only its next step may match as moved.

        While lanes are `concurrent`, a step of another lane may be claimed ahead of those before it, as workers share
        out a queue differently each time. It is for the caller to hold back its result until they have been served.
        """
        live, own = _Input(asked), self.next_in(lane)
        own = own if own and _name(own.start) == _name(asked) else None
        own_fits = own is not None and live.matches(own)
        if own and own_fits and (own.start.module, own.start.function) == asked.site.identity:
            return self._take(own, moved=False)

        def others(*, next_only: bool) -> Iterator[Step]:
            for step in self._by_site.get((*_name(asked), *asked.site.identity), ()):
                if step.start.lane != lane and (not next_only or step is self.next_in(step.start.lane)):
                    yield step

        # Lanes take their turns in order, so a step that is about due is near the front.
        near = islice(others(next_only=False), _NEAR if len(self._lanes) > (lane in self._lanes) else 0)
        if found := live.first_match([step for step in near if step is self.next_in(step.start.lane)]):
            return self._take(found, moved=False)
        if own and own_fits:
            return self._take(own, moved=True)
        if found := live.first_match(list(others(next_only=not concurrent))):
            return self._take(found, moved=False)
        return self._explain(asked, live, lane, own or next(others(next_only=True), None))

    def _take(self, step: Step, *, moved: bool) -> Match:
        del self._by_site[_name_and_site(step)][step]
        return Match(step, self._lanes[step.start.lane].pop(step), moved)

    def _explain(self, asked: Asked, live: "_Input", lane: str, similar: Step | None) -> Miss:
        following = self.next_in(lane)
        if similar and (similar is following or following is None) and (found := live.differences(similar)):
            return Miss("its input differs", similar, found)
        if following is None:
            return Miss("the recording has no further step here")
        recorded = f"{label(following)} at {following.site}"
        if (following.start.kind, following.start.name) == (asked.kind, asked.name):
            who = {"agent": (following.start.agent, asked.agent), "to": (following.start.peer, asked.peer)}
            found = tuple(Difference(path, *pair) for path, pair in who.items() if pair[0] != pair[1])
            return Miss("it is between other agents", following, found)
        return Miss(f"the recording has {recorded} next", following)


def _name_and_site(step: Step) -> tuple[str, ...]:
    return *_name(step.start), step.start.module, step.start.function


def _name(call: Any) -> tuple[str, str, str, str]:
    return call.agent, call.kind, call.name, call.peer


class _Input:
    """Compares as bytes, then as parsed values."""

    def __init__(self, asked: Asked) -> None:
        self._asked = asked
        self._value: Any = None

    def matches(self, step: Step) -> bool:
        """A step whose input was lost to a gap matches anything: the replay ends there."""
        return self._same_bytes(step) or not self.differences(step, 1)

    def first_match(self, steps: list[Step]) -> Step | None:
        return next(filter(self._same_bytes, steps), None) or next(filter(self.matches, steps), None)

    def differences(self, step: Step, most: int = _MOST_DIFFERENCES) -> tuple[Difference, ...]:
        asked, start = self._asked, step.start
        if step.input is None:
            return ()
        if self._value is None:
            self._value = input_of(asked.kind, asked.form, asked.model, asked.input)
        recorded = input_of(start.kind, start.form, start.model, step.input.bytes())
        return tuple(islice(differences(recorded, self._value, embedded=start.redacted or asked.redacted), most))

    def _same_bytes(self, step: Step) -> bool:
        """For a request, only the body need be the same bytes: its head names a host, which may have changed."""
        asked, start = self._asked, step.start
        if step.input is None or start.form != Form.HTTP:
            return step.input is not None and start.size == len(asked.input) and step.input.bytes() == asked.input
        recorded = step.input.bytes()
        cut, live_cut = recorded.find(b"\n") + 1, asked.input.find(b"\n") + 1
        return (
            len(recorded) - cut == len(asked.input) - live_cut
            and recorded.endswith(memoryview(asked.input)[live_cut:])
            and _head(start.kind, start.model, recorded[:cut]) == _head(asked.kind, asked.model, asked.input[:live_cut])
        )


@lru_cache(maxsize=256)
def _head(kind: str, model: str, head: bytes) -> Any:
    return input_of(kind, Form.HTTP, model, head)
