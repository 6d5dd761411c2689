"""Which steps of one run follow from which, and which were only tried again."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from pramana_proto.words import Kind
from pramana_replayer.compare.judging.acts import CANCELLED, RESULT, Act

T = TypeVar("T")


def related(lane: str, other: str) -> bool:
    """Whether they are one lane, or one started the other."""
    return f"{lane}/".startswith(f"{other}/") or other.startswith(f"{lane}/")


class ByLane(Generic[T]):
    """Finds the items of related lanes without looking at the others."""

    def __init__(self) -> None:
        self._at: dict[str, list[T]] = defaultdict(list)
        self._below: dict[str, list[T]] = defaultdict(list)

    def add(self, lane: str, item: T) -> None:
        self._at[lane].append(item)
        for branch in _branches(lane.rpartition("/")[0]):
            self._below[branch].append(item)

    def related_to(self, lane: str) -> Iterator[T]:
        yield from self._below.get(lane, ())
        for branch in _branches(lane):
            yield from self._at.get(branch, ())


class Order:
    """Spawns and joins are not recorded, so they are read off the lanes: a branch follows one that it did not overlap.

    That also orders the tasks in which a framework runs each turn of its loop.
    """

    def __init__(self, acts: Sequence[Act]) -> None:
        self._first: dict[str, int] = {}
        self._last: dict[str, int] = {}
        by_number = {act.number: act for act in acts}
        deliveries = [(by_number[act.sent_by], act) for act in acts if act.sent_by and act.sent_by in by_number]
        self._deliveries = sorted(deliveries, key=lambda delivery: delivery[1].end)
        self._reached: dict[Act, list[Act]] = {}
        for act in acts:
            for branch in _branches(act.lane):
                self._first.setdefault(branch, act.start)
                self._last[branch] = max(self._last.get(branch, 0), act.end)

    def precedes(self, first: Act, second: Act) -> bool:
        """By lane, spawn or join."""
        if first.end > second.start:
            return False
        for one, other in zip(_branches(first.lane), _branches(second.lane), strict=False):
            if one != other:
                return self._last[one] < self._first[other]
        return True

    def reaches_out(self, act: Act) -> int:
        """No unrelated lane that has begun by then follows from this step."""
        return 0 if self._deliveries else self._last[act.lane]

    def began(self, lane: str) -> int:
        return self._first[lane]

    def choose(self, in_lane: Act | None, earliest: Act | None) -> Act | None:
        """Among equal steps the lane breaks the tie, unless its number only counts the turns of a loop."""
        return in_lane if in_lane and not (earliest and self.precedes(earliest, in_lane)) else earliest

    def leads_to(self, first: Act, second: Act) -> bool:
        """Also through messages, and into a tool."""
        if second.kind == RESULT:
            return True
        if first not in self._reached:
            reached = {first.lane: first}  # the earliest step of each lane is enough
            for send, receive in self._deliveries:
                if any(self._carries(source, send) for source in reached.values()):
                    reached.setdefault(receive.lane, receive)
            self._reached[first] = list(reached.values())
        return any(self._carries(source, second) for source in self._reached[first])

    def _carries(self, source: Act, act: Act) -> bool:
        inside = source.start <= act.start < source.end and f"{act.lane}/".startswith(f"{source.lane}/")
        return source is act or (inside and source.kind == Kind.TOOL) or self.precedes(source, act)


def _branches(lane: str) -> Iterator[str]:
    yield from (lane[:at] for at, letter in enumerate(lane) if letter == "/")
    yield lane


def input_of(act: Act) -> Hashable:
    return act.kind, act.agent, act.name, act.question.digest or (act.name == "receive" or act.given.key)


def superseded(acts: Sequence[Act]) -> set[Act]:
    """The attempts that failed and were made again, with the same input and nothing else in between."""
    found: set[Act] = set()
    following: dict[str, Act] = {}
    alike: dict[Hashable, Act] = {}
    for act in reversed(acts):
        if act.error:
            later = following.get(act.lane)
            if later and later.start < act.end:  # one of its own children
                later = next((other for other in acts if other.lane == act.lane and other.start > act.end), None)
            # An attempt under a timeout has a lane to itself, and a caller may also catch a cancellation.
            if later is None and (act.kind == Kind.MODEL or act.error_kind == CANCELLED):
                later = alike.get(input_of(act))
                later = later if later and _stem(later.lane) == _stem(act.lane) else None
            if later and later.start > act.end and input_of(later) == input_of(act):
                found.add(act)
        following[act.lane] = alike[input_of(act)] = act
    return found


def _stem(lane: str) -> str:
    return lane.rpartition("#")[0]
