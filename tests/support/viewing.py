"""`pramana ui` as a server, and traces with what the views have to get right."""

import http.client
import json
import os
import signal
import time
from urllib.parse import urlsplit

from pramana_cli.views.family import Family
from pramana_proto import reads
from pramana_proto.neutral import Usage
from pramana_proto.trace import read_trace
from pramana_replayer.compare.comparison import Heading, Options
from pramana_replayer.compare.outcomes import (
    Change,
    ComparedStep,
    Control,
    Finding,
    How,
    Outcome,
    Prose,
    Spend,
    TraceComparison,
    Verdict,
    no_counts,
)
from pramana_replayer.compare.stored import begin, keep
from support.project import BIN
from support.servers import Server
from support.traces import TraceBuilder, value

MARKUP = '"><b class=stray>bold</b> **strong** [red]x[/] {{7*7}} \x1b[31m\x07\r\u202e\nnext'


class Ui(Server):
    stop_signal = signal.SIGINT

    def __init__(self, project, location=None):
        environment = project.environment({"PRAMANA_STORE": location})
        log = project.path / "ui.log"
        log.write_text("")
        super().__init__([BIN / "pramana", "ui"], [], log, cwd=project.path, env=environment)

    def ready(self):
        return "Ctrl-C" in self.output()

    @property
    def url(self):
        """With the token, and without the last slash."""
        return self.output().split()[0].rstrip("/")

    def get(self, path="/", *, method="GET", headers=None, token=True):
        """The response, with its body as `text`. Redirects are not followed."""
        address = urlsplit(self.url)
        connection = http.client.HTTPConnection(address.netloc, timeout=100)
        try:
            connection.request(method, address.path * token + path, headers=headers or {})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()


def said(role, text):
    return {"role": role, "content": text}


def calls(*given):
    """An assistant's message with tool calls, each given as (id, name, arguments)."""
    made = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for call_id, name, arguments in given
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


class Scene(TraceBuilder):
    """A builder in which steps can overlap, and which knows conversations, messages and reads."""

    def begin(self, kind, name, given, **fields):
        self.steps += 1
        site = {"lane": "main", "module": "agent", "function": "handle", "file": "agent.py", "line": 10}
        self.add("start", value(given), kind=kind, name=name, form="value", step=self.steps, **site | fields)
        return {"kind": kind, "name": name, "form": "value", "step": self.steps}

    def finish(self, begun, returned=None, **fields):
        return self.add("end", value({"value": returned}), outcome="returned", **begun, **fields)

    def send(self, agent, peer, payload, **fields):
        """Returns the link to it."""
        self.finish(self.begin("message", "send", {"payload": payload}, agent=agent, peer=peer, **fields))
        return f"{self.id}:{self.steps}"

    def wait(self, agent, **fields):
        return self.begin("message", "receive", {}, agent=agent, **fields)

    def read(self, name, returned):
        site = reads.Site("agent", "handle", "agent.py", 7)
        return self.add("reads", reads.pack([("clock", name, site, "main", self.steps, returned, 0)]))

    def ask(self, messages, reply, model="gpt-4o", **start):
        choice = {"message": reply, "finish_reason": "tool_calls" if reply.get("tool_calls") else "stop"}
        return self.model({"model": model, "messages": messages}, {"choices": [choice]}, **start)

    def converse(self, messages, **start):
        """The model calls and tool steps that make a whole Chat conversation."""
        asked = []
        for at, message in enumerate(messages):
            if message["role"] == "assistant":
                self.ask(messages[:at], message, **start)
                asked = [call["function"] for call in message.get("tool_calls") or ()]
            elif message["role"] == "tool":
                call = asked.pop(0)
                self.tool(call["name"], json.loads(call["arguments"]), message["content"], **start)
        return self


def two_processes(skew=0):
    """Triage asks billing, which is another process whose clock is `skew` nanoseconds off, and gets an answer."""
    triage = Scene("triage.py")
    billing = Scene("billing.py", started=triage.time + skew)
    waiting = billing.wait("billing")
    triage.tool("classify", {"text": "charged twice"}, "billing", agent="triage")
    asked = triage.send("triage", "billing", {"order": "A-17"})
    awaited = triage.wait("triage")
    billing.finish(waiting, {"order": "A-17"}, peer="triage", link=asked)
    billing.tool("refund", {"order": "A-17", "amount": 20}, "R-1", agent="billing")
    triage.finish(awaited, "refunded", peer="billing", link=billing.send("billing", "triage", "refunded"))
    triage.tool("close_ticket", {}, None, agent="triage")
    return triage.close(), billing.close()


def compared(store, trace_ids, word="refund"):
    """Stores a comparison: in the last trace a change is noise, and in every other it is a finding."""
    change = Change(How.CHANGED, word, ".amount", 20, 2000)
    root = ComparedStep(
        Outcome.BEHAVIOURAL, "model", "chat", "billing", "main", "agent.py:41 in handle()", 1, 1, (change,)
    )
    after = ComparedStep(Outcome.HALTED, "tool", word, site="agent.py:52 in handle()", recorded=2, live=2)
    confirmed = Control(Verdict.CONFIRMED, "The original model agreed with the recording.", 1)
    noise = Finding(Outcome.UNSTABLE, root, Control(Verdict.NOISE, "The original model did the same.", 1))
    prose = Prose("reply", "agent.py:41 in handle()", 1, f"Your {word} is on its way.", f"Your {word} has been sent.")
    heading = Heading(
        os.urandom(16).hex(), time.time_ns(), "PR-42", len(trace_ids), Options({"gpt-4o": "gpt-5"}, (f"{word}.note",))
    )
    comparison = begin(store, heading)
    for place, trace_id in enumerate(trace_ids):
        flagged = place < len(trace_ids) - 1
        trace = TraceComparison(
            trace_id,
            "handle",
            compared=2,
            counts=no_counts() | ({"behavioural": 1, "halted": 1} if flagged else {"unstable": 1, "cosmetic": 1}),
            findings=(Finding(Outcome.BEHAVIOURAL, root, confirmed, (after,)),) * flagged,
            noise=(noise,) * (not flagged),
            prose=(prose,) * (not flagged),
            steps=(root, after),
            network="seccomp",
            recorded=Spend(1, Usage(1000, 50)),
            live=Spend(1, Usage(1100, 70)),
            control=Spend(1, Usage(1000, 51)),
        )
        keep(store, heading.id, place, trace)
    return comparison


def family_of(*scenes):
    return Family([read_trace(scene.id, scene.entries) for scene in scenes])


def marked_up():
    """A trace with `MARKUP` wherever a run's own text can be."""
    scene = Scene(MARKUP, otel_trace_id=MARKUP)
    asked = calls(("1", MARKUP, {MARKUP: MARKUP}))
    messages = [said("system", MARKUP), said("user", MARKUP), asked, result("1", MARKUP), said("assistant", MARKUP)]
    where = {"agent": MARKUP, "lane": f"main/{MARKUP}", "function": MARKUP, "file": MARKUP}
    scene.converse(messages, **where).ask([said(MARKUP, MARKUP)], said("assistant", ""), MARKUP)
    scene.finish(scene.wait("other"), MARKUP, peer=MARKUP, link=scene.send(MARKUP, "other", MARKUP))
    return scene.read(MARKUP, MARKUP).add("note", name=MARKUP, detail=MARKUP).add("gap", detail=MARKUP).close(MARKUP)
