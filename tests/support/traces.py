"""Builds the entries of a trace directly, for tests of what reads them."""

import os
import time

import orjson

from pramana_proto.chain_writer import ChainWriter
from pramana_proto.http import Reply, Request
from pramana_proto.span import About, DecisionSpan
from pramana_proto.values import to_tree


def value(data):
    return orjson.dumps(to_tree(data))


class TraceBuilder:
    def __init__(self, name="agent.py", started=None, trace_id=None, **fields):
        self.id = trace_id or os.urandom(16).hex()
        self.entries, self.chain, self.steps = [], ChainWriter(), 0
        self.time = started or time.time_ns()
        opening = {"kind": "script", "otel_trace_id": os.urandom(16).hex(), **fields}
        self.add("open", value({"argv": []}), name=name, **opening)

    def add(self, event, payload=None, **fields):
        self.time += 1_000_000
        self.entries.append(self.chain.append(DecisionSpan(self.id, About(event, **fields), self.time, payload)))
        return self

    def step(self, kind, name, form, given, result, start=None, **end):
        self.steps += 1
        both = {"kind": kind, "name": name, "form": form, "step": self.steps, "lane": "main"}
        site = {"module": "agent", "function": "handle", "file": "agent.py", "line": 10}
        self.add("start", given, marks=[8 * self.steps], **both | site | (start or {}))
        return self.add("end", result, marks=[8 * self.steps + 4], **both | {"outcome": "returned"} | end)

    def tool(self, name, arguments, result, **start):
        return self.step("tool", name, "value", value(arguments), value({"value": result}), start)

    def model(self, request, reply, **start):
        """An OpenAI Chat call, from the two JSON bodies."""
        headers = {"content-type": "application/json"}
        sent = Request("POST", "https://api.openai.com/v1/chat/completions", headers, orjson.dumps(request))
        start = {"model": request.get("model", ""), "provider": "openai", **start}
        return self.step("model", "chat", "http", sent.pack(), Reply(200, headers, orjson.dumps(reply)).pack(), start)

    def close(self, stdout=""):
        return self.add("close", value({"value": 0, "stdout": stdout}), outcome="returned")


def refunds(steps=3, result="refunded", **fields):
    """A closed trace of tool steps."""
    trace = TraceBuilder(**fields)
    for number in range(steps):
        trace.tool("refund", {"amount": number}, result)
    return trace.close()
