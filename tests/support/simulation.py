"""Runs small agents against the referee and the classifier, with no process or socket. Replies are real wire bytes."""

import contextlib
import itertools
import json

import orjson

from pramana_proto.http import Reply, Request
from pramana_proto.neutral import read_answer
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.values import to_tree
from pramana_replayer.compare.judging import acts
from pramana_replayer.compare.judging.classifier import classify
from pramana_replayer.compare.judging.reader import Reader
from pramana_replayer.compare.judging.referee import Referee
from pramana_replayer.compare.outcomes import Verdict
from support.model import Raw, Say, Seen, render

PATH = "/v1/chat/completions"


class Halt(BaseException):
    pass


class World:
    """What an agent can do. With a recording it is a comparison, and `control` answers the recorded requests."""

    def __init__(self, replies, recording=None, *, control=None, ignore=(), live_tools=False):
        self.replies, self.control, self.live_tools = iter(replies), control, live_tools
        self.reader, self.recording = Reader(ignore), recording
        self.referee = recording and Referee(recording.run)
        self.run, self.clock, self.exchanges, self.controls = acts.Run(), itertools.count(1), {}, 0
        self.lane, self.agent = "main", ""

    def play(self, agent):
        with contextlib.suppress(Halt):
            try:
                outcome = {"value": to_tree(agent(self))}
            except Exception as error:
                outcome = {"error": to_tree(error)}
            self.run.result = self.reader.result("function", outcome)
        return self

    def start(self, kind, name, form, payload, **fields):
        where = {"lane": self.lane, "agent": self.agent, "module": "agent", "function": "handle"}
        number = len(self.run.acts) + 1
        record = Record(kind=kind, name=name, form=form, step=number, seq=next(self.clock), **where | fields)
        self.run.acts.append(self.reader.started(record, payload))
        return self.run.acts[-1]

    def end(self, act, form, given, payload, **fields):
        record = Record(form=form, seq=next(self.clock), **{"outcome": "returned"} | fields)
        self.reader.ended(act, record, given, payload)

    def ask(self, messages):
        request = Request("POST", f"https://provider.example{PATH}", {}, json.dumps({"messages": messages}).encode())
        said = next(self.replies, "That is all.")
        act, reply = self.start("model", "chat", "http", request.pack()), _reply(said)
        self.end(act, "http", request.pack(), reply.pack())
        self.exchanges[act.number] = reply, said
        if self.referee and not act.outage:
            judgement, control = self.referee.judge(act), None
            if self.referee.needs_control(judgement):
                recorded, again = self.recording.exchanges[judgement.turn.act.number]
                again = again if self.control is None else self.control(judgement.turn.act.number)
                second = acts.Act(0, "model", "chat", 0)
                self.end(second, "http", request.pack(), _reply(again).pack())
                control, self.controls = self.referee.weigh(judgement, [second]), self.controls + 1
                reply = recorded if control.verdict is Verdict.NOISE else reply
            self.referee.go_on(judgement, control)
        answer = read_answer(request, reply)
        if answer.error:
            raise ConnectionError(answer.error)
        return answer

    def tool(self, name, arguments=None, *, error=None, kind="tool", link="", **fields):
        given = orjson.dumps(to_tree(arguments or {}))
        act = self.start(kind, name, "value", given, read_only=name.startswith("get"), **fields)
        if self.referee:
            old = self.referee.recorded_for(act, sandboxed=not self.live_tools)
            if act.halted:
                raise Halt
            error = error if self.live_tools or act.entered else self.recording.exchanges[old.number]
        self.exchanges[act.number] = error
        self.end(act, "value", given, orjson.dumps({"error": to_tree(error)} if error else {"value": "ok"}), link=link)
        if error:
            raise error
        return act.number

    @contextlib.contextmanager
    def within(self, lane=None, agent=None):
        before = self.lane, self.agent
        self.lane, self.agent = f"{self.lane}/{lane}" if lane else self.lane, agent or self.agent
        try:
            yield
        finally:
            self.lane, self.agent = before


def _reply(said):
    said = Say(said) if isinstance(said, str) else Say(calls=said) if isinstance(said, list) else said
    raw = said if isinstance(said, Raw) else render(Seen("POST", PATH, {}, b"{}"), said)
    return Reply(raw.status, {}, raw.body)


def loop(*requests, tasks=False, wrapped=True):
    """The usual agent. With `tasks` each step has a lane to itself, as in a graph framework."""

    def agent(world):
        messages, count = [], itertools.count()
        for text in requests or ["Help me"]:
            messages.append({"role": "user", "content": text})
            while True:
                with world.within(tasks and f"node#{next(count)}"):
                    answer = world.ask(messages)
                messages.append({"role": "assistant", "content": answer.text})
                for call in answer.tool_calls:
                    with world.within(tasks and f"node#{next(count)}"):
                        wrapped and world.tool(call.name, call.arguments)
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": "ok"})
                if not answer.tool_calls:
                    break
        return answer.text

    return agent


def compare(old_replies=(), new_replies=None, *, old=None, new=None, ignore=(), **options):
    old = old or loop()
    recording = World(old_replies, ignore=ignore).play(old)
    live = World(old_replies if new_replies is None else new_replies, recording, ignore=ignore, **options)
    compared = classify("t", recording.run, live.play(new or old).run)
    assert sum(compared.counts.values()) == compared.compared == len(compared.steps)
    for side, run in (("recorded", recording.run), ("live", live.run)):
        numbers = sorted(number for step in compared.steps if (number := getattr(step, side)))
        assert compared.problem or numbers == [act.number for act in run.acts], "each step is counted once"
    return compared
