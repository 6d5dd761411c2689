"""Aligns tool calls and messages, one live step at a time. The sandbox serves by it; the classifier judges by it."""

from bisect import bisect, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from pramana_proto.words import Kind
from pramana_replayer.compare.judging.acts import NEVER, Act, Asked
from pramana_replayer.compare.judging.data import differences, key_of, shown, with_ids
from pramana_replayer.compare.judging.order import Order, related
from pramana_replayer.compare.judging.pairs import Pair, Waiting, error_changes
from pramana_replayer.compare.judging.wording import Parted, short_name
from pramana_replayer.compare.outcomes import Change, How, Outcome

_RECENT = 256  # requested calls that are kept while waiting for their tool step; an unwrapped tool never makes one


def subject(act: Act) -> str:
    if act.kind != Kind.MESSAGE:
        return act.name
    return f"message {'to' if act.name == 'send' else 'from'} {act.peer or 'outside'}"


def in_recorded_ids(given: Parted, ids: Mapping[str, str]) -> Parted:
    if not ids:
        return given
    decided = with_ids(given.decided, ids)
    return replace(given, decided=decided, words=with_ids(given.words, ids), key=key_of(decided))


class Tools:
    def __init__(self, recorded: Sequence[Act], coming: Sequence[Act] = ()) -> None:
        """`coming` is the whole live run, where that is known already."""
        self._steps = [act for act in recorded if act.kind != Kind.MODEL]
        self._waiting = Waiting(self._steps, lambda act: [*_exact(act, act.given), *_loose(act)])
        self._in_lane = Waiting(filter(_ordered, self._steps), lambda act: [act.lane, (act.lane, act.read_only)])
        self._coming = Counter(_exact(act, act.given)[-1] for act in coming if act.kind != Kind.MODEL)
        self._requester = _requesters(recorded)
        self._order = Order(recorded)
        self._overtaken: set[Act] = set()

    def place(self, live: Act, ids: Mapping[str, str]) -> tuple[Pair, Act | None]:
        """The live step's pair, and a recorded step that had to come first and has not."""
        given = in_recorded_ids(live.given, ids)
        self._coming[_exact(live, live.given)[-1]] -= 1
        keys = _exact(live, given)
        fitting = (next((a for a in self._waiting.under(key) if a not in self._overtaken), None) for key in keys)
        old = self._order.choose(*fitting) or next(iter(self._waiting.under(keys[-1])), None) or self._same_tool(live)
        if old is None and _came_away_empty(live):
            return Pair(None, live, mild=Outcome.COSMETIC), None
        if old is None:
            return Pair(None, live, [Change(How.ADDED, subject(live), new=shown(given.decided))]), None
        ahead = self._ahead(old) if old.lane == live.lane else []
        self._waiting.remove(old)
        for act in (old, *ahead):
            self._in_lane.remove(act)
        self._overtaken.update(ahead)
        pair = Pair(old, live)
        if _is_receive(live):
            # What it gets is the sender's decision, or input. Which worker takes which message is no decision at all.
            if live.end != NEVER and old.given != given:
                pair.soften(Outcome.COSMETIC)
        elif old.given.key != given.key or old.given.words or given.words:
            pair.changes += differences(subject(live), old.given.decided, given.decided)
            pair.reword_parts(subject(live), old.given, given)
        if live.end != NEVER and not live.halted:
            pair.changes += error_changes(subject(live), old, live)
        return pair, next(iter(ahead), None)

    def missing(self) -> Iterator[Pair]:
        for act in self._steps:
            if act in self._waiting and _came_away_empty(act):
                yield Pair(act, None, mild=Outcome.COSMETIC)
            elif act in self._waiting:
                yield Pair(act, None, [Change(How.MISSING, subject(act), old=shown(act.given.decided))])

    def mark_moves(self, pairs: Sequence[Pair], acts: Sequence[Act], live: Order) -> None:
        """Mark each call that the new run made before one which the recording made first, in any lanes."""
        # For calls that write and for those that read, the earlier ones that they could still show to have moved.
        open_to: tuple[list[tuple[int, int, Pair]], ...] = [], []
        # The order within a live reply is judged at its model step, and a framework may start those calls in any.
        self._requester |= _requesters(acts)
        for place, pair in enumerate(pairs):
            if not (pair.old and pair.new and _ordered(pair.old)) or pair.changes:
                continue
            earlier = open_to[pair.old.read_only]
            at = bisect(earlier, (pair.old.end, NEVER))
            earlier[at:] = [entry for entry in earlier[at:] if not self._mark_move(entry[2], pair, live)]
            for each in open_to:
                insort(each, (pair.old.start, place, pair))

    def _mark_move(self, jumper: Pair, passed: Pair, live: Order) -> bool:
        """Returns whether no further call like `passed` can change what is said of the jumper."""
        assert jumper.old and jumper.new and passed.old and passed.new
        if not (self._order.precedes(passed.old, jumper.old) and live.precedes(jumper.new, passed.new)):
            return False
        jumper.mild = Outcome.REORDERED
        if not (jumper.changes or self._commute(passed.old, jumper.old) or self._commute(passed.new, jumper.new)):
            jumper.changes.append(Change(How.MOVED, subject(jumper.old), old=subject(passed.old)))
        return bool(jumper.changes) or (passed.old.read_only and jumper.old.read_only)

    def _same_tool(self, live: Act) -> Act | None:
        """The recorded call that this one took the place of."""
        act = self._order.choose(*(next(filter(self._is_free, self._waiting.under(key)), None) for key in _loose(live)))
        return None if act and act.lane == live.lane and self._ahead(act) else act

    def _is_free(self, act: Act) -> bool:
        """Whether the live run has fewer equal calls to come than there are left."""
        key = _exact(act, act.given)[-1]
        return act not in self._overtaken and self._coming[key] < len(self._waiting.under(key))

    def _ahead(self, act: Act) -> list[Act]:
        found = []
        # One that only reads may pass others that do.
        for other in self._in_lane.under((act.lane, False) if act.read_only else act.lane) if _ordered(act) else ():
            if other.start >= act.start:
                break
            if other.end < act.start and not self._commute(other, act):
                found.append(other)
        return found

    def _commute(self, one: Act, other: Act) -> bool:
        same_reply = one in self._requester and self._requester[one] is self._requester.get(other)
        return same_reply or (one.read_only and other.read_only)


def _ordered(act: Act) -> bool:
    """Messages within the run are the agents' own affair."""
    return act.kind == Kind.TOOL or not act.entered


def _is_receive(act: Act) -> bool:
    return (act.kind, act.name) == (Kind.MESSAGE, "receive")


def _came_away_empty(act: Act) -> bool:
    """How often a worker polls its queue depends on how long the model takes."""
    return _is_receive(act) and act.entered and bool(act.error)


def _identity(act: Act) -> Hashable:
    return act.kind, act.agent, act.name, _came_away_empty(act) if _is_receive(act) else act.peer


def _exact(act: Act, given: Parted) -> list[Hashable]:
    # What a receive gets is not known when it starts.
    key = _identity(act), _came_away_empty(act) if _is_receive(act) else given.key
    return [("exact", key, act.lane), ("exact", key)]


def _loose(act: Act) -> list[Hashable]:
    return [("loose", _identity(act), act.lane), ("loose", _identity(act))]


def _requesters(acts: Sequence[Act]) -> dict[Act, Act]:
    """For each tool step, the model step whose reply asked for it."""
    found: dict[Act, Act] = {}
    pending: dict[str, list[tuple[Act, Asked]]] = defaultdict(list)
    for act in sorted(acts, key=lambda act: act.end if act.kind == Kind.MODEL else act.start):
        asked = pending[act.agent]
        if act.kind == Kind.MODEL:
            asked += [(act, call) for call in act.calls]
            del asked[: -max(_RECENT, len(act.calls))]
        elif fitting := [at for at, (_, call) in enumerate(asked) if _runs(act, call)]:
            rank = {at: (_passes(act, asked[at][1]), related(act.lane, asked[at][0].lane)) for at in fitting}
            found[act] = asked.pop(max(fitting, key=lambda at: (rank[at], asked[at][0].end, -at)))[0]
    return found


def _runs(tool: Act, call: Asked) -> bool:
    """Also where the function has another name than the model knows it by, or dispatches on the name."""
    given = tool.given.decided if isinstance(tool.given.decided, dict) else {}
    named = call.name in (tool.name, short_name(tool.name))
    return named or call.name in given.values() or (bool(given) and tool.given.key == call.given.key)


def _passes(tool: Act, call: Asked) -> bool:
    given, asked = tool.given.decided, call.given.decided
    return isinstance(given, dict) and isinstance(asked, dict) and all(given.get(key) == asked[key] for key in asked)
