"""The decisions that cannot wait for the end of a live run: what to serve, where to halt, and what is noise. Pure."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from pramana_proto.words import Kind
from pramana_replayer.compare.judging.acts import Act, Run
from pramana_replayer.compare.judging.order import ByLane, superseded
from pramana_replayer.compare.judging.tool_alignment import Tools, subject
from pramana_replayer.compare.judging.turn_alignment import Judgement, Turn, Turns
from pramana_replayer.compare.judging.wording import short_name
from pramana_replayer.compare.outcomes import Control, How, Verdict

_REPLY = ("calls", "waits", "given", "text", "refusal", "error", "error_kind", "partial", "cut_off")


class Referee:
    def __init__(self, recorded: Run) -> None:
        retried = superseded(recorded.acts)
        self._turns = Turns([act for act in recorded.acts if act not in retried])
        self._tools = Tools(recorded.acts)  # with the failed attempts, which are served like any other
        inner = (act for act in recorded.acts if act.kind == Kind.MESSAGE and act.entered)
        self._inner = {(act.agent, act.name, act.peer * (act.name == "send")) for act in inner}
        self.live_ids = self._turns.live_ids
        self._moved: dict[str, str] = {}
        self._flagged = ByLane[Act]()  # the standing roots

    def recorded_for(self, live: Act, *, sandboxed: bool) -> Act | None:
        """The recorded step whose result fits this tool call or message. A sandbox halts where there is none."""
        pair, ahead = self._tools.place(live, self._turns.ids)
        if live.kind == Kind.MESSAGE:
            live.entered |= pair.old.entered if pair.old else (live.agent, live.name, live.peer) in self._inner
        first = subject(ahead) if ahead else self._moved.get(short_name(live.name), "")
        if not (pair.changes or first):
            return pair.old
        if not (live.entered and live.name == "receive"):
            self._flagged.add(live.lane, live)
        if sandboxed and not live.entered:
            live.halted, live.ahead = True, first
        return None

    def judge(self, live: Act) -> Judgement:
        """Judge a model's reply. `go_on` must follow, once the control has had its say."""
        return self._turns.judge(live, self._turns.counterpart(live))

    def needs_control(self, judgement: Judgement) -> bool:
        lane = judgement.pair.act.lane
        return bool(judgement.pair.changes and judgement.turn) and not any(self._flagged.related_to(lane))

    def weigh(self, judgement: Judgement, replies: Sequence[Act]) -> Control:
        """The verdict of the control's replies to the recorded request."""
        live, turn, runs = judgement.pair.act, judgement.turn, len(replies)
        assert turn is not None
        old, third, trouble = turn.act, None, ""
        for reply in replies:
            changes = self._turns.judge(reply, turn if judgement.pair.old else _afresh(turn)).pair.changes
            # Two failures prove nothing: a retired model and a misspelt one fail alike.
            if reply.error and reply.error_kind != old.error_kind:
                trouble = f"the recorded request failed: {reply.error}"
            elif old.answered_by != reply.answered_by == live.answered_by and old.question.model != live.question.model:
                trouble = f"the provider answered for {old.question.model} with {reply.answered_by}"
            elif judgement.pair.old and changes == judgement.pair.changes and _decided(reply) == _decided(live):
                return Control(Verdict.NOISE, "the original made the very same change", runs, tuple(changes))
            elif changes or (not judgement.pair.old and _decided(reply) != _decided(old)):
                third = tuple(changes)
        if third is not None:
            return Control(Verdict.INCONCLUSIVE, "the original did a third thing", runs, third)
        if trouble:
            return Control(Verdict.NOT_RUN, trouble, runs)
        return Control(Verdict.CONFIRMED, "the original still agrees with the recording", runs)

    def go_on(self, judgement: Judgement, control: Control | None = None) -> None:
        """After noise the run goes on from the recorded reply, which the caller gives to the agent."""
        live, turn = judgement.pair.act, judgement.turn
        live.control, live.against = control, judgement.pair.against
        if turn and control and control.verdict is Verdict.NOISE:
            for name in _REPLY:
                setattr(live, name, getattr(turn.act, name))
            judgement = self._turns.judge(live, turn)
        self._turns.commit(judgement)
        if judgement.pair.changes:
            self._flagged.add(live.lane, live)
        self._moved |= {short_name(c.subject): c.old for c in judgement.pair.changes if c.how is How.MOVED}


def _afresh(turn: Turn) -> Turn:
    return replace(turn, outstanding=list(turn.act.calls), paired=False)


def _decided(act: Act) -> Hashable:
    return tuple(sorted(call.key for call in act.calls)), act.given.key, bool(act.refusal), act.error_kind
