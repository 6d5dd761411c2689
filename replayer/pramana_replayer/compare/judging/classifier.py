"""The classifier: a recorded run and a live one in, one outcome for each step out. It is pure."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from pramana_proto.words import Kind
from pramana_replayer.compare.judging.acts import NEVER, RESULT, Act, Run
from pramana_replayer.compare.judging.data import differences, shown
from pramana_replayer.compare.judging.order import ByLane, Order, input_of, related, superseded
from pramana_replayer.compare.judging.pairs import Pair, error_changes
from pramana_replayer.compare.judging.tool_alignment import Tools, in_recorded_ids, subject
from pramana_replayer.compare.judging.turn_alignment import Turns
from pramana_replayer.compare.outcomes import (
    Change,
    ComparedStep,
    Control,
    Finding,
    How,
    Outcome,
    TraceComparison,
    Verdict,
    no_counts,
)

_NO_REPLY = Control(Verdict.NOT_RUN, "no tool call or structured output of a model caused this")
_NO_REQUEST = Control(Verdict.NOT_RUN, "it could not be tied to one recorded request")


@dataclass(slots=True)
class _Root:
    pair: Pair
    step: ComparedStep
    consequences: list[ComparedStep]


class _Roots:
    def __init__(self, orders: tuple[Order, Order]) -> None:
        self.all: list[_Root] = []
        self._orders, self._places, self._reach_out = orders, ByLane[int](), NEVER

    def add(self, root: _Root) -> None:
        self._places.add(root.pair.act.lane, len(self.all))
        self.all.append(root)
        live = root.pair.new if root.pair.act.kind != RESULT else None
        self._reach_out = min(self._reach_out, self._orders[1].reaches_out(live) if live else 0)

    def cause_of(self, pair: Pair) -> _Root | None:
        """The latest that it follows from. A thousand lanes side by side may each have a root of their own."""
        roots: Iterable[_Root] = reversed(self.all)
        if pair.new and pair.new.kind != RESULT and self._orders[1].began(pair.new.lane) <= self._reach_out:
            roots = (self.all[at] for at in sorted(self._places.related_to(pair.new.lane), reverse=True))
        return next((root for root in roots if _follows(root.pair, pair, self._orders)), None)


def classify(trace_id: str, recorded: Run, live: Run) -> TraceComparison:
    retried = superseded(recorded.acts) | superseded(live.acts)
    live = _up_to_an_outage(recorded, live, retried)
    old, new = ([act for act in run.acts if act not in retried] for run in (recorded, live))
    orders = Order(recorded.acts), Order(live.acts)
    pairs = _in_order([*_aligned(old, new, recorded, live, orders), *_attempts(recorded, live, retried)], orders[0])
    steps: list[ComparedStep] = []
    roots = _Roots(orders)
    noise: list[Finding] = []
    stop: _Root | None = None
    for pair in pairs:
        changed = bool(pair.changes) or pair.mild is Outcome.COSMETIC or pair.act.halted
        cause = roots.cause_of(pair) if changed else None
        unreached = live.result is None and (pair.new is None or pair.new.end == NEVER)
        unreached &= cause is not None or not _is_spread(pair)
        outcome = _outcome(pair, unreached=unreached, caused=cause is not None)
        step = _step(pair, outcome)
        steps.append(step)
        if outcome is Outcome.UNSTABLE and (control := pair.act.control):
            noise.append(Finding(outcome, step, replace(control, changes=())))
        elif outcome is Outcome.SUPERSEDED or (unreached and not pair.act.halted):
            continue
        elif cause:
            cause.consequences.append(step)
        elif pair.changes:
            roots.add(cause := _Root(pair, step, []))
        stop = cause if pair.act.halted else stop
    if stop:
        known = {id(step) for step in (stop.step, *stop.consequences)}
        stop.consequences += [step for step in steps if step.outcome is Outcome.HALTED and id(step) not in known]
    counts = no_counts()
    for step in steps:
        counts[step.outcome] += 1
    return TraceComparison(
        trace_id,
        compared=len(steps),
        counts=counts,
        findings=tuple(Finding(r.step.outcome, r.step, _control(r.pair), tuple(r.consequences)) for r in roots.all),
        noise=tuple(noise),
        prose=tuple(
            prose
            for pair, step in zip(pairs, steps, strict=True)
            if pair.new or step.outcome is Outcome.COSMETIC
            for prose in pair.prose
        ),
        steps=tuple(steps),
        problem=live.problem or _unread(pairs),
    )


def _up_to_an_outage(recorded: Run, live: Run, retried: set[Act]) -> Run:
    """What an agent does once its provider has failed it says nothing about the change."""
    halted = any(act.halted for act in live.acts)
    for act in (act for act in live.acts if act.outage and act not in retried):
        if halted and not any(other.start > act.end and related(other.lane, act.lane) for other in live.acts):
            # Another lane halted while this one waited to try again.
            live = replace(live, acts=[other for other in live.acts if other is not act])
        else:
            acts = [other for other in live.acts if other.end < act.end]
            return Run(acts, problem=live.problem or f"the provider failed: {act.error}")
    for act in recorded.acts:
        if act.outage and act not in retried:
            return Run(problem="the provider failed during the recording, so it has no reply to compare with")
    return live


def _aligned(
    old: Sequence[Act], new: Sequence[Act], recorded: Run, live: Run, orders: tuple[Order, Order]
) -> Iterator[Pair]:
    turns, tools = Turns(old, [act for act in new if act.end != NEVER]), Tools(old, new)
    placed = []
    for act in sorted(new, key=lambda act: act.end if act.kind == Kind.MODEL else act.start):
        if act.kind != Kind.MODEL:
            pair, _ = tools.place(act, turns.ids)
            if act.misuse:
                pair.changes.append(Change(How.CHANGED, f"the use of {subject(act)}", old="otherwise", new=act.misuse))
            elif act.halted and act.ahead and not pair.changes:
                pair.changes, pair.mild = [Change(How.MOVED, subject(act), old=act.ahead)], Outcome.REORDERED
            elif act.halted and not pair.changes:  # one attempt more than was recorded
                pair.changes = [Change(How.ADDED, subject(act), new=shown(act.given.decided))]
            placed.append(pair)
        elif act.end != NEVER:
            judgement = turns.judge(act, turns.counterpart(act))
            turns.commit(judgement)
            yield judgement.pair
    tools.mark_moves(placed, new, orders[1])
    yield from placed
    yield from turns.missing(finished=live.result is not None)
    yield from tools.missing()
    if recorded.result:
        pair = Pair(recorded.result, live.result)
        if live.result:
            given = in_recorded_ids(live.result.given, turns.ids)
            failed = error_changes(RESULT, recorded.result, live.result)
            pair.changes += failed or differences(RESULT, recorded.result.given.decided, given.decided)
            pair.reword_parts(RESULT, recorded.result.given, given)
        yield pair


def _attempts(recorded: Run, live: Run, retried: set[Act]) -> Iterator[Pair]:
    sides: dict[Hashable, tuple[list[Act], list[Act]]] = defaultdict(lambda: ([], []))
    for side, run in enumerate((recorded, live)):
        for act in run.acts:
            if act in retried:
                sides[(act.agent, act.question.topic) if act.kind == Kind.MODEL else input_of(act)][side].append(act)
    for old, new in sides.values():
        yield from (Pair(*both, mild=Outcome.SUPERSEDED) for both in zip_longest(old, new))


def _in_order(pairs: Sequence[Pair], recorded: Order) -> list[Pair]:
    """In the live run's order. A step that it lacks goes just before the next one that the recording had after it."""
    both = sorted(((pair.old, pair.new) for pair in pairs if pair.old and pair.new), key=lambda two: two[0].start)

    def place(pair: Pair) -> tuple[int, int]:
        if pair.new:
            return pair.new.start, NEVER
        later = (both[at] for at in range(bisect(both, pair.act.start, key=lambda two: two[0].start), len(both)))
        return next((new.start for old, new in later if recorded.leads_to(pair.act, old)), NEVER), pair.act.start

    return sorted(pairs, key=place)


def _is_spread(pair: Pair) -> bool:
    """A recorded turn whose calls all came in other turns."""
    return pair.new is None and bool(pair.act.calls) and not pair.changes


def _follows(root: Pair, pair: Pair, orders: tuple[Order, Order]) -> bool:
    """The root comes earlier in the order of `_in_order`."""
    if root.new and pair.new:
        return orders[1].leads_to(root.new, pair.new)
    if (first := root.old or root.against) and pair.old:
        return orders[0].leads_to(first, pair.old)
    return related(root.act.lane, pair.act.lane)


def _outcome(pair: Pair, *, unreached: bool, caused: bool) -> Outcome:
    act = pair.act
    if pair.mild in (Outcome.SUPERSEDED, Outcome.REORDERED) and (act.kind != Kind.MODEL or not pair.changes):
        return pair.mild
    if act.halted or unreached:
        return Outcome.HALTED
    if act.control and act.control.verdict is Verdict.NOISE and not pair.changes:
        return Outcome.UNSTABLE
    if caused:
        return Outcome.CONSEQUENT
    if any(change.how is How.FAILED for change in pair.changes):
        return Outcome.ERRORED
    return Outcome.BEHAVIOURAL if pair.changes else pair.mild


def _step(pair: Pair, outcome: Outcome) -> ComparedStep:
    act, changes = pair.act, tuple(pair.changes)
    if outcome is Outcome.UNSTABLE and act.control:
        changes = act.control.changes
    elif outcome is Outcome.HALTED and not act.halted:
        changes = ()
    recorded, live = (side.number if side else None for side in (pair.old, pair.new))
    return ComparedStep(outcome, act.kind, act.name, act.agent, act.lane, pair.site, recorded, live, changes)


def _control(pair: Pair) -> Control:
    if pair.act.kind != Kind.MODEL:
        return _NO_REPLY
    control = pair.new and pair.new.against is pair.against and pair.new.control
    return control if control and control.verdict is not Verdict.NOISE else _NO_REQUEST


def _unread(pairs: Sequence[Pair]) -> str:
    unread = [pair for pair in pairs if pair.act.generates and (pair.act.unread or (pair.old and pair.old.unread))]
    if any(pair.new and not (pair.old and pair.old.text == pair.new.text) for pair in unread):
        return "a model replied in a protocol that cannot be read, so only wrapped tools and the result were compared"
    return ""
