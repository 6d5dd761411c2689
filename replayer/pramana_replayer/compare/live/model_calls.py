"""A model call in a comparison: swapped, sent, judged, and held against the control before the agent sees its reply."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from pramana.capture import capture_reply
from pramana.privacy.placeholders import secrets
from pramana.seam import Call, Ticket
from pramana_proto.http import Reply, Request
from pramana_proto.neutral import read_answer, read_prompt
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.words import Form
from pramana_proto.words import Outcome as Ending
from pramana_replayer.compare.allowance import Allowance
from pramana_replayer.compare.judging.acts import CANCELLED, NEVER, Act
from pramana_replayer.compare.judging.turn_alignment import Judgement
from pramana_replayer.compare.live import control
from pramana_replayer.compare.live.effects import Effect, Pause, Steps
from pramana_replayer.compare.live.live_run import LiveRun, data_of
from pramana_replayer.compare.live.restating import restated
from pramana_replayer.compare.outcomes import Control, Spend, Verdict
from pramana_replayer.compare.swap import new_name, with_model

_WAITED_IN_VAIN = "the agent stopped waiting for a stream, which a comparison passes on only once it is whole"
_CONTROL_PAUSES = (0.5, 2.0)  # between the attempts of a control whose provider is busy


class ModelCalls:
    """`spent` is told of each call as it is made, as "live" or "control"."""

    def __init__(self, live: LiveRun, allowance: Allowance, spent: Callable[[str, Spend], None]) -> None:
        self._live, self._allowance, self._spent = live, allowance, spent
        self._gave_up_before = any(act.generates and act.error_kind == CANCELLED for act in live.recorded.acts)
        # Embeddings and the like decide nothing, so the same request gets the recorded reply.
        served = (act for act in live.recorded.acts if act.kind == "model" and not act.generates)
        self._same = {act.question.digest: act for act in served if not (act.error or act.partial)}

    def answer(self, call: Call) -> Steps[Ticket]:
        live, act = self._live, self._live.start(call)
        if call.form != Form.HTTP or call.exchange is None:
            live.stop(f"the model call at {call.site} is not one that a comparison can send")
        new = new_name(live.options.models, act.question.model, generates=act.generates)
        old = None if new else self._same.get(act.question.digest)
        payload = self._recorded(old)[1].pack() if old else None
        live.pacing.under_way.add(act)
        try:
            if payload:
                live.end(act, call, Ending.RETURNED, payload)
            else:
                request = self._prepared(Request.unpack(call.exchange.request()), act, new)
                payload, old = yield from self._ask(call, act, request)
            live.pacing.under_way.discard(act)
            if old:
                yield from live.pacing.turn_of(old)
                live.touch(act)
        except GeneratorExit:
            if act.end != NEVER and not (act.against and act.against.partial):
                live.stop(f"the agent gave up on the model call at {call.site} while the comparison held its reply")
            live.end(act, call, Ending.CANCELLED, None)
            if act.question.streamed and not self._gave_up_before:
                act.outage, act.error = True, _WAITED_IN_VAIN
            raise
        finally:
            live.pacing.under_way.discard(act)
            live.pacing.passed(old)
        ticket = Ticket()
        ticket.live, ticket.fresh, ticket.payload, ticket.number = False, True, payload, act.number
        return ticket

    def _prepared(self, request: Request, act: Act, new: str) -> Request:
        prompt = self._live.reader.prompts.read(request)
        if prompt and prompt.outside and not self._live.options.live_tools:
            self._live.stop(f"a request uses {prompt.outside[0]}, which the sandbox refuses: it needs --live-tools")
        swapped = with_model(request, act.question.model, new) if new else request
        if swapped is None:
            self._live.stop(f"the request at {act.site} names no model that --model could swap")
        act.question = replace(act.question, model=new or act.question.model)
        return swapped

    def _ask(self, call: Call, act: Act, request: Request) -> Steps[tuple[bytes, Act | None]]:
        """The reply that the agent is to get, and the recorded step that it stands for."""
        live = self._live
        if not self._allowance.take():
            live.stop(self._allowance.reason)
        self._spent("live", Spend(1))
        payload: bytes = yield control.unpooled(request)
        live.end(act, call, Ending.RETURNED, self._kept(payload))
        self._spent("live", Spend(0, act.usage))
        if act.outage:
            return payload, None
        with live.lock:
            judgement = live.referee.judge(act)
            flagged, old = live.referee.needs_control(judgement), judgement.pair.against
        verdict = (yield from self._control(judgement, request)) if flagged else None
        noise = old is not None and verdict is not None and verdict.verdict is Verdict.NOISE
        payload = self._as_live(old, request) if old and noise else payload
        with live.lock:
            live.referee.go_on(judgement, verdict)
        return payload, judgement.pair.old

    def _control(self, judgement: Judgement, live_request: Request) -> Steps[Control]:
        live, old = self._live, judgement.pair.against
        assert old is not None
        if not live.options.control_runs:
            return Control(Verdict.NOT_RUN, "it is off")
        if old.partial:
            return Control(Verdict.NOT_RUN, "the recording has only part of the reply")
        request = self._recorded(old)[0]
        way = control.way_to_send(structs.replace(request, body=secrets.unmask(request.body)), live_request)
        if isinstance(way, str):
            return Control(Verdict.NOT_RUN, way)
        replies: list[Act] = []
        verdict = Control(Verdict.NOT_RUN, self._allowance.reason)
        while len(replies) < live.options.control_runs and verdict.verdict is not Verdict.NOISE:
            if (reply := (yield from self._again(old, request, way))) is None:
                break
            replies.append(reply)
            with live.lock:
                verdict = live.referee.weigh(judgement, replies)
        return verdict

    def _again(self, old: Act, request: Request, way: Effect) -> Steps[Act | None]:
        """The original's reply to a recorded request. None once no more calls are allowed."""
        reply = None
        for pause in (0.0, *_CONTROL_PAUSES):
            if not self._allowance.take():
                break
            yield Pause(pause)
            payload = self._kept((yield way))
            reply = Act(0, old.kind, old.name, 0)
            self._live.reader.ended(reply, Record(form=Form.HTTP), request.pack(), payload)
            self._spent("control", Spend(1, reply.usage))
            if not reply.outage:
                break
        return reply

    def _as_live(self, old: Act, live_request: Request) -> bytes:
        """A recorded reply, in the protocol that the live code speaks."""
        request, reply = self._recorded(old)
        before, now, answer = read_prompt(request), read_prompt(live_request), read_answer(request, reply)
        if before and now and (before.api, before.streamed) != (now.api, now.streamed) and reply.status < 300:
            again = restated(answer, now) if answer else None
            if again is None:
                self._live.stop(f"step {old.number} is noise, and its recorded reply does not fit the live protocol")
            reply = again
        return reply.pack()

    def _recorded(self, old: Act) -> tuple[Request, Reply]:
        step = self._live.steps[old.number]
        assert step.input is not None and step.output is not None
        with self._live.lock:
            return Request.unpack(step.input.bytes()), Reply.unpack(step.output.bytes())

    def _kept(self, payload: bytes) -> bytes:
        """A reply as a recording would have it, without secrets and redacted."""
        reply = Reply.unpack(payload)
        framed = "eventstream" in reply.headers.get("content-type", "")
        return data_of(capture_reply(payload, saw_secret=not framed), self._live, "a model's reply")
