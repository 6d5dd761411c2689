"""Which recorded step, if any, answers a live call. Pure: calls in, matches out."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from pramana.seam import Call
from pramana_proto.trace import Step
from pramana_proto.words import Form
from pramana_replayer.replay.differences import Difference, differences, input_of
from pramana_replayer.replay.expected import Expected, label

_MOST_DIFFERENCES = 5
_NEAR = 256


class Miss(NamedTuple):
    reason: str
    expected: Step | None = None
    differences: tuple[Difference, ...] = ()


class ServingTable:
    """A step is served when agent, kind, name, site and input match, and it is the next of its lane."""

    def __init__(self, steps: Iterable[Expected]) -> None:
        # Unserved steps in order. A plain dict would walk past every served one to find its first.
        self._lanes: dict[str, OrderedDict[Expected, None]] = defaultdict(OrderedDict)
        self._by_site: dict[object, OrderedDict[Expected, None]] = defaultdict(OrderedDict)
        for one in steps:
            self._lanes[one.lane][one] = self._by_site[one.name, one.site][one] = None

    def next_in(self, lane: str) -> Expected | None:
        return next(iter(self._lanes.get(lane, ())), None)

    def unserved(self) -> list[Step]:
        return sorted((one.step for lane in self._lanes.values() for one in lane), key=lambda step: step.number)

    def claim(self, call: Call, lane: str, *, concurrent: bool = False) -> Expected | Miss:
        """`lane` breaks ties among identical calls, and only its next step may match from another site.

        While lanes are `concurrent`, a step of another lane may be claimed ahead of those before it, as workers share
        out a queue differently each time. It is for the caller to hold back its result until they have been served.
        """
        live, own = _Live(call), self.next_in(lane)
        own = own if own and own.name == live.name else None
        fitting = own if own and live.matches(own) else None
        found = fitting if fitting and fitting.site == live.site else self._elsewhere(live, lane, fitting, concurrent)
        if found is None:
            return self._explain(live, lane, own or next(filter(self._is_next, self._others(live, lane)), None))
        del self._lanes[found.lane][found], self._by_site[found.name, found.site][found]
        return found

    def _elsewhere(self, live: "_Live", lane: str, moved: Expected | None, concurrent: bool) -> Expected | None:
        # Lanes take their turns in order, so a step that is about due is near the front.
        near = _NEAR if len(self._lanes) > (lane in self._lanes) else 0
        return (
            live.first_match(lambda: filter(self._is_next, islice(self._others(live, lane), near)))
            or moved
            or live.first_match(lambda: filter(None if concurrent else self._is_next, self._others(live, lane)))
        )

    def _others(self, live: "_Live", lane: str) -> Iterator[Expected]:
        return (one for one in self._by_site.get((live.name, live.site), ()) if one.lane != lane)

    def _is_next(self, one: Expected) -> bool:
        return one is self.next_in(one.lane)

    def _explain(self, live: "_Live", lane: str, similar: Expected | None) -> Miss:
        following = self.next_in(lane)
        if similar and (similar is following or following is None) and (found := live.differences(similar.step)):
            return Miss("its input differs", similar.step, found)
        if following is None:
            return Miss("the recording has no further step here")
        step = following.step
        if following.name[1:3] == live.name[1:3]:
            who = {"agent": (step.start.agent, live.name[0]), "to": (step.start.peer, live.name[3])}
            found = tuple(Difference(path, *pair) for path, pair in who.items() if pair[0] != pair[1])
            return Miss("it is between other agents", step, found)
        return Miss(f"the recording has {label(step)} at {step.site} next", step)


class _Live:
    """A call in the terms of a recorded step. Its input is compared as bytes, then as a parsed value."""

    __slots__ = ("_call", "_data", "_value", "name", "site")

    def __init__(self, call: Call) -> None:
        self.name, self.site = (call.place.agent, call.kind, call.name, call.peer), call.site.identity
        self._call, self._data = call, call.input.data or b""
        self._value: Any = None

    def matches(self, one: Expected) -> bool:
        """A step whose input was lost to a gap matches anything: the replay ends there."""
        return self._same_bytes(one) or not self.differences(one.step, 1)

    def first_match(self, candidates: Callable[[], Iterable[Expected]]) -> Expected | None:
        return next(filter(self._same_bytes, candidates()), None) or next(filter(self.matches, candidates()), None)

    def differences(self, step: Step, most: int = _MOST_DIFFERENCES) -> tuple[Difference, ...]:
        call, start = self._call, step.start
        if step.input is None:
            return ()
        if self._value is None:
            self._value = input_of(call.kind, call.form, call.model, self._data)
        recorded = input_of(start.kind, start.form, start.model, step.input.bytes())
        return tuple(islice(differences(recorded, self._value, embedded=start.redacted or call.input.redacted), most))

    def _same_bytes(self, one: Expected) -> bool:
        """For a request, only the body need be the same bytes: its head names a host, which may have changed."""
        step, call, data = one.step, self._call, self._data
        if step.input is None:
            return False
        if call.form != Form.HTTP:
            return step.start.size == len(data) and step.input.bytes() == data
        if (recorded := step.input.bytes()) == data:
            return True
        cut, live_cut = recorded.find(b"\n") + 1, data.find(b"\n") + 1
        return (
            len(recorded) - cut == len(data) - live_cut
            and recorded.endswith(memoryview(data)[live_cut:])
            and _head(call.kind, step.start.model, recorded[:cut]) == _head(call.kind, call.model, data[:live_cut])
        )


@lru_cache(maxsize=256)
def _head(kind: str, model: str, head: bytes) -> Any:
    return input_of(kind, Form.HTTP, model, head)
