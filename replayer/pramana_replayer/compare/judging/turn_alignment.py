"""Aligns model steps, one live step at a time, and judges each by its reply.

The turns in which a model works on one request of the user's form a thread. Within a thread the same tool calls may be
spread over more or fewer turns. Across threads they may not: a refund before the customer's "yes" is another decision.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from pramana_proto.words import Kind
from pramana_replayer.compare.judging.acts import Act, Asked
from pramana_replayer.compare.judging.data import differences, shown
from pramana_replayer.compare.judging.order import Order
from pramana_replayer.compare.judging.pairs import Pair, Waiting, error_changes
from pramana_replayer.compare.judging.wording import short_name
from pramana_replayer.compare.outcomes import Change, How, Outcome

MODEL = "model call"


class Threads:
    """Links each model step of one run to the one that it goes on from."""

    def __init__(self) -> None:
        self.previous: dict[Act, Act] = {}
        self.next: dict[Act, Act] = {}
        self._latest: dict[Hashable, Act] = {}

    def add(self, act: Act) -> None:
        if not act.generates:
            return
        for key in self._keys(act, act.question.answers):
            earlier = self._latest.get(key)
            if earlier and earlier not in self.next and earlier.end < act.start and _goes_on(earlier, act):
                self.previous[act], self.next[earlier] = earlier, act
                break
        self._latest |= dict.fromkeys(self._keys(act, [call.id for call in act.calls]), act)

    @staticmethod
    def _keys(act: Act, ids: Sequence[str]) -> list[Hashable]:
        """The surest first. Some providers give every call the same id."""
        agent, lane, topic = act.agent, act.lane, act.question.topic
        scopes = [(lane, topic), (None, topic), (lane, None), (None, None)]
        by_id = [(agent, scope, call_id) for scope in scopes for call_id in ids if call_id]
        return [*by_id, (agent, lane, topic), (agent, lane, act.site.identity)]


def _goes_on(earlier: Act, act: Act) -> bool:
    before, now = earlier.question, act.question
    if earlier.waits:
        return not (now.users > before.users and now.answers)  # the user has spoken since the tool's result
    return (now.topic, now.users) == (before.topic, before.users) and now.length > before.length


@dataclass(slots=True, eq=False)
class Turn:
    act: Act
    outstanding: list[Asked]  # the recorded calls that the new run has not asked for yet
    next: "Turn | None" = None
    held: bool = False  # a live step is being held against it, or was
    paired: bool = False
    last: Pair | None = None  # the live step that was last held against it

    def onwards(self) -> Iterator["Turn"]:
        turn: Turn | None = self
        while turn:
            yield turn
            turn = turn.next


@dataclass(slots=True)
class Judgement:
    pair: Pair
    turn: Turn | None
    taken: dict[int, Turn] = field(default_factory=dict)  # the recorded calls accounted for, by their `id()`
    ids: dict[str, str] = field(default_factory=dict)  # tool-call ids, from live to recorded
    closes: bool = False


class Turns:
    def __init__(self, recorded: Sequence[Act], coming: Sequence[Act] | None = None) -> None:
        """`coming` is the whole live run, where that is known already."""
        self._recorded, self._live, self._hindsight = Threads(), Threads(), coming is not None
        self._turns = {act: Turn(act, list(act.calls)) for act in recorded if act.kind == Kind.MODEL}
        self._coming = Counter(_keys(act)[1] for act in coming or () if act.kind == Kind.MODEL)
        for act in self._turns:
            self._recorded.add(act)
        for act in coming or ():
            if act.kind == Kind.MODEL:
                self._live.add(act)
        for act, later in self._recorded.next.items():
            self._turns[act].next = self._turns[later]
        self._waiting = Waiting(self._turns.values(), lambda turn: _keys(turn.act))
        self._order = Order(recorded)
        self._cursors: dict[Act, Turn] = {}
        tools = [act for act in recorded if act.kind == Kind.TOOL]
        named = [(name, act.read_only) for act in tools for name in (act.name, short_name(act.name))]
        self._read_only = {name for name, _ in named} - {name for name, read_only in named if not read_only}
        self.ids: dict[str, str] = {}  # of tool calls, from live to recorded
        self.live_ids: dict[str, str] = {}  # and back

    def counterpart(self, live: Act) -> Turn | None:
        """The recorded turn to hold a live step against. Ask once for each, when its reply has come."""
        if not self._hindsight:
            self._live.add(live)
        keys = _keys(live)
        self._coming[keys[1]] -= 1
        earlier = self._live.previous.get(live)
        cursor = self._cursors.get(earlier) if earlier else None
        cursor = cursor if cursor and cursor in self._waiting else None
        if earlier and (live.question.answers or earlier.question.topic == live.question.topic) and cursor:
            return cursor
        if earlier and live.question.answers:
            return None
        turn = self._first(keys[:2], lambda turn: not turn.held) or cursor
        if turn := turn or self._first(keys[2:4], self._is_free) or self._first(keys[4:], self._is_free):
            turn.held = True
        return turn

    def judge(self, live: Act, turn: Turn | None) -> Judgement:
        """Changes nothing, so that the control's reply can be judged in the same place."""
        goes_on = live in self._live.next if self._hindsight else bool(live.waits and turn and _is_answered(turn))
        thinking = goes_on and not live.calls and turn is not None and bool(turn.act.calls)
        old = turn.act if turn and not (turn.paired or thinking) else None
        pair = Pair(old, live, error_changes(MODEL, old, live), against=turn.act if turn else None)
        judgement = Judgement(pair, turn, closes=not (goes_on or live.waits))
        if live.error or (old and old.error):
            judgement.closes = True
            judgement.taken = {id(call): turn for call in turn.outstanding} if turn else {}
            return judgement
        self._judge_calls(judgement, _as_far_as_read(old, live) if old and old.partial else live.calls)
        owing = self._owing(judgement)
        unfinished = judgement.closes or (owing is turn and not (goes_on or self._hindsight))
        if owing and (unfinished or any(change.how is How.ADDED and not change.path for change in pair.changes)):
            for call in self._left(judgement, owing) if judgement.closes or owing is turn else ():
                pair.changes.append(Change(How.MISSING, call.name, old=shown(call.given.decided)))
                judgement.taken[id(call)] = owing
        _judge_words(pair, old, live)
        if old is None:
            pair.soften(Outcome.COSMETIC)
            if not (pair.changes or live.measures or live in self._live.previous or goes_on):
                pair.changes.append(Change(How.ADDED, MODEL, new=live.text))
        elif [call.key for call in old.calls] != [call.key for call in live.calls] and not old.partial:
            same = judgement.taken.keys() == set(map(id, old.calls)) and len(old.calls) == len(live.calls)
            pair.soften(Outcome.REORDERED if same else Outcome.COSMETIC)
        return judgement

    def commit(self, judgement: Judgement) -> None:
        live, turn = judgement.pair.act, judgement.turn
        self.ids |= judgement.ids
        self.live_ids |= {recorded: new for new, recorded in judgement.ids.items()}
        if turn is None:
            return
        turn.paired |= judgement.pair.old is not None
        turn.last = judgement.pair
        touched = set(judgement.taken.values())
        for each in touched:
            each.outstanding = [call for call in each.outstanding if id(call) not in judgement.taken]
        for each in turn.onwards():
            touched.discard(each)
            if not judgement.closes and (each.outstanding or not (each.paired or each.act.calls or touched)):
                self._cursors[live], each.held = each, each.paired
                break
            self._waiting.remove(each)

    def missing(self, *, finished: bool) -> Iterator[Pair]:
        """The turns that no live step was paired with. In a finished run, calls that were put off are now missing."""
        for act, turn in self._turns.items():
            changes = [Change(How.MISSING, call.name, old=shown(call.given.decided)) for call in turn.outstanding]
            if turn.paired:
                if finished and turn.last:
                    turn.last.changes += changes
                continue
            pair = Pair(act, None, changes, mild=Outcome.COSMETIC)
            pair.reword("reply", act.text, "")
            if act.given.decided is not None:
                changes.append(Change(How.MISSING, "output", old=shown(act.given.decided)))
            if not (changes or act.calls or act.measures or act in self._recorded.previous or turn.next):
                changes.append(Change(How.MISSING, MODEL, old=act.text))
            yield pair

    def _first(self, keys: Sequence[Hashable], fits: Callable[[Turn], bool]) -> Turn | None:
        found = (next((turn.act for turn in self._waiting.under(key) if fits(turn)), None) for key in keys)
        act = self._order.choose(*found)
        return self._turns[act] if act else None

    def _is_free(self, turn: Turn) -> bool:
        """Not spoken for by a later live step with its very topic, nor by a thread that is under way."""
        earlier = self._recorded.previous.get(turn.act)
        under_way = earlier is not None and bool(turn.act.question.answers)
        return not (turn.held or under_way or self._coming[_keys(turn.act)[1]] > 0)

    def _judge_calls(self, judgement: Judgement, calls: Sequence[Asked]) -> None:
        pair, later = judgement.pair, Counter(call.key for call in calls)
        for call in calls:
            later[call.key] -= 1
            owing = self._owing(judgement)
            turn, old, skipped = self._find(judgement, owing, call)
            if skipped and not {call.name, *(other.name for other in skipped)} <= self._read_only:
                change = [Change(How.MOVED, call.name, old=skipped[0].name)]
            else:
                change = [] if old else [Change(How.ADDED, call.name, new=shown(call.given.decided))]
            if change and owing:
                unclaimed = later.copy()
                for other in self._left(judgement, owing):
                    unclaimed[other.key] -= 1
                    if other.name == call.name and unclaimed[other.key] < 0:
                        turn, old = owing, other
                        change = list(differences(call.name, other.given.decided, call.given.decided))
                        break
            pair.changes += change
            if turn and old:
                judgement.taken[id(old)] = turn
                judgement.ids |= {} if {call.id, old.id} & {"", call.name} else {call.id: old.id}
                pair.reword_parts(call.name, old.given, call.given)

    def _find(
        self, judgement: Judgement, first: Turn | None, call: Asked
    ) -> tuple[Turn | None, Asked | None, list[Asked]]:
        """The very same call in the rest of the thread, and the calls of earlier turns that it comes before."""
        skipped: list[Asked] = []
        for turn in first.onwards() if first else ():
            left = self._left(judgement, turn)
            if old := next((other for other in left if other.key == call.key), None):
                return turn, old, skipped
            skipped += left
        return None, None, []

    def _owing(self, judgement: Judgement) -> Turn | None:
        turns = judgement.turn.onwards() if judgement.turn else ()
        return next((turn for turn in turns if self._left(judgement, turn)), None)

    @staticmethod
    def _left(judgement: Judgement, turn: Turn) -> list[Asked]:
        return [call for call in turn.outstanding if id(call) not in judgement.taken]


def _is_answered(turn: Turn) -> bool:
    """Whether the recorded agent gave its tools' results back to the model, which could then ask for more."""
    later = turn.next and turn.next.act.question
    return bool(later and (later.answers or later.topic == turn.act.question.topic))


def _as_far_as_read(old: Act, live: Act) -> Sequence[Asked]:
    """The recorded agent let go of its stream, so there is nothing to hold the later calls against."""
    return live.calls[: len(old.calls) or bool(old.text and not live.text)]


def _judge_words(pair: Pair, old: Act | None, live: Act) -> None:
    before = old.given.decided if old else None
    if old and old.partial:
        pair.reword("reply", old.text, live.text[: len(old.text)] if live.text.startswith(old.text) else live.text)
        if before is None:
            return
    if before is None and live.given.decided is not None:
        pair.changes.append(Change(How.ADDED, "output", new=shown(live.given.decided)))
    elif old and before is not None and live.given.decided is None:
        pair.changes.append(Change(How.MISSING, "output", old=shown(before), new=live.text))
    elif old and before is not None:
        pair.changes += differences("output", before, live.given.decided)
        pair.reword_parts("output", old.given, live.given)
    elif live.unread or not live.generates:
        if old and (old.text, old.question.digest) != (live.text, live.question.digest):
            pair.soften(Outcome.COSMETIC)
    else:
        pair.reword("reply", old.text if old else "", live.text)
        if old and old.embedded.decided is not None and live.embedded.decided is not None:
            pair.changes += differences("output", old.embedded.decided, live.embedded.decided)
    if old and not (old.partial or old.calls or live.calls or live.refusal or pair.changes):
        # No rewording, but what a model does when its reasoning has used up the token limit.
        if old.text.strip() and not live.text.strip():
            pair.changes.append(Change(How.MISSING, "reply", old=old.text))
        elif live.cut_off and not old.cut_off:
            pair.changes.append(Change(How.CHANGED, "the end of the reply", old="complete", new="cut off at the limit"))
    refused = old.refusal if old else ""
    if refused and live.refusal:
        pair.reword("refusal", refused, live.refusal)
    elif refused or live.refusal:
        pair.changes.append(Change(How.MISSING if refused else How.ADDED, "refusal", "", refused, live.refusal))


def _keys(act: Act) -> list[Hashable]:
    """From the surest sign that two steps are the same one to the weakest."""
    who, topic, site = (act.agent, act.generates or act.name), act.question.topic, act.site.identity
    return [(who, topic, act.lane), (who, topic), (who, act.lane, site), (who, site), (who, act.lane), who]
