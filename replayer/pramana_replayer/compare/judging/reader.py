"""Reads acts from records and payloads, which is how both the recorded run and the live one come."""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

import orjson

from pramana_proto.foreign_json import parsed
from pramana_proto.http import Reply, Request
from pramana_proto.neutral import Answer, Prompts, ToolCall, read_answer, wire
from pramana_proto.trace import Trace, site_of
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.values import plain, to_tree
from pramana_proto.words import Form, Kind, RunKind
from pramana_proto.words import Outcome as Ending
from pramana_replayer.compare.judging.acts import CANCELLED, NEVER, RESULT, TOKEN_COUNT, Act, Asked, Question, Run
from pramana_replayer.compare.judging.data import comparable
from pramana_replayer.compare.judging.wording import Ignored, Parted

# The provider could not be used, which says nothing about the model.
_UNAVAILABLE = {0, 401, 402, 403, 407, 408, 409, 425, 429}
_USAGE = re.compile(r"(input|output|prompt|completion|total|cached|reasoning)_tokens|(token_)?usage(_metadata)?")


class Reader:
    def __init__(self, ignore: Sequence[str] = ()) -> None:
        self._ignored, self.prompts = Ignored(ignore), Prompts()
        self._known: dict[tuple[str, bytes], Parted] = {}

    def recorded_run(self, trace: Trace, *, inside_tools: bool) -> tuple[Run, list[Act]]:
        """The run, and the model calls that are left out of it because they are inside a tool that is served whole."""
        run, left_out = Run(), []
        hidden: dict[int, str] = {}
        for step in trace.steps:
            start = step.start
            assert step.input is not None
            given = step.input.bytes()
            act = self.started(start, given)
            if step.end is not None:
                self.ended(act, step.end, given, step.output.bytes() if step.output else None)
            if start.parent in hidden:
                act.peer = hidden[start.step] = hidden[start.parent]
                left_out += [act] * (act.kind == Kind.MODEL)
            else:
                run.acts.append(act)
                if not (start.enter or (inside_tools and start.kind == Kind.TOOL)):
                    hidden[start.step] = start.name
        _mark_inner_messages(run.acts)
        if trace.result is not None:
            run.result = self.result(trace.open.kind, trace.result)
        return run, left_out

    def started(self, record: Record, payload: bytes) -> Act:
        act = Act(record.step, record.kind, record.name, record.seq, lane=record.lane, agent=record.agent)
        act.site, act.peer, act.read_only, act.entered = site_of(record), record.peer, record.read_only, record.enter
        if counts_tokens(record.form, record.name):
            act.kind, act.name = Kind.MODEL, TOKEN_COUNT
        if record.form == Form.HTTP:
            request = Request.unpack(payload)
            if act.kind == Kind.MODEL:
                act.question = self._question(request, record.model)
            else:
                url, body = urlsplit(request.url), parsed(request.body, request.body)
                act.given = self._ignored.part(act.name, _data({"path": url.path, "query": url.query, "body": body}))
        elif record.kind == Kind.MESSAGE:
            act.given = self._message(orjson.loads(payload).get("payload"))
        elif record.kind == Kind.MODEL:
            act.question = Question(model=record.model, digest=sha256(payload).digest())
        else:
            act.given = self._arguments(act.name, payload)
        return act

    def ended(self, act: Act, record: Record, given: bytes, payload: bytes | None) -> None:
        act.end, act.peer = record.seq, record.peer or act.peer
        cancelled = record.outcome == Ending.CANCELLED
        if payload and record.form == Form.HTTP:
            reply = Reply.unpack(payload)
            if act.kind != Kind.MODEL:
                _failed(act, None if cancelled else reply.error)
            elif answer := read_answer(Request.unpack(given), reply):
                self._answered(act, answer, whole=record.outcome not in (Ending.CANCELLED, Ending.ABANDONED))
            else:
                act.unread, act.text = True, sha256(reply.body).hexdigest()
        elif payload:
            tree = orjson.loads(payload)
            _failed(act, None if cancelled else tree.get("error"))
            if act.kind == Kind.MODEL:
                act.unread, act.text = True, sha256(payload).hexdigest()
            elif act.kind == Kind.MESSAGE and act.name == "receive":
                act.given = self._message(tree.get("value"))
                trace_id, _, step = record.link.partition(":")
                act.sent_by = int(step) if step.isdecimal() and trace_id == record.trace_id else 0
        if cancelled:
            act.error = act.error_kind = CANCELLED
            act.partial, act.outage = True, False

    def result(self, run_kind: str, tree: dict[str, Any]) -> Act:
        act = Act(0, RESULT, RESULT, NEVER)
        data = {key: comparable(item) for key, item in tree.items() if key not in ("error", "changed")}
        _failed(act, tree.get("error"))
        if run_kind == RunKind.SCRIPT and (code := data.pop("value", 0)) and not act.error:
            act.error = act.error_kind = f"exit code {code}"
        if isinstance(items := data.get("items"), list) and all(isinstance(item, str) for item in items):
            data["items"] = "".join(items)  # how a stream of text is cut up is wording too
        value = data["value"] if set(data) == {"value"} else data
        act.given = self._ignored.part(RESULT, _opened(value), lambda _: True)
        return act

    def _arguments(self, tool: str, payload: bytes) -> Parted:
        """Most of the live run's are the recording's own, and a run's whole state may be among them."""
        if (key := (tool, sha256(payload).digest())) not in self._known:
            self._known[key] = self._ignored.part(tool, comparable(orjson.loads(payload)))
        return self._known[key]

    def _message(self, tree: Any) -> Parted:
        """A text is prose. Inside a structure, a single word is a value, such as an order's id or "approve"."""
        data = comparable(tree)
        inside = wire.structured(data) if isinstance(data, str) else None
        data = data if inside is None else _data(inside)
        return self._ignored.part("message", data, lambda text: text is data or len(text.split(None, 1)) > 1)

    def _question(self, request: Request, model: str) -> Question:
        digest = sha256(request.url.encode() + b"\n" + request.body).digest()
        if not (prompt := self.prompts.read(request)):
            return Question(model=model, digest=digest)
        said = [message.text for message in prompt.messages if message.role == "user"]
        answers: list[str] = []
        for message in reversed(prompt.messages):
            if message.role == "assistant":
                break
            answers += [result.call_id for result in message.tool_results]
        topic = sha256(said[-1].encode(errors="replace")).digest() if said else b""
        return Question(
            prompt.api,
            prompt.model or model,
            digest,
            topic,
            len(prompt.messages),
            len(said),
            tuple(answers),
            prompt.streamed,
        )

    def _answered(self, act: Act, answer: Answer, *, whole: bool) -> None:
        act.partial, act.cut_off = not (whole or answer.finish), answer.finish == "length"
        calls = [call for call in answer.tool_calls if not (act.partial and isinstance(call.arguments, str))]
        if act.partial and calls and not calls[-1].arguments:
            calls.pop()
        act.calls = tuple(self._asked(call) for call in calls)
        act.waits = any(not call.hosted for call in calls)
        act.text, act.refusal = _clean(answer.text), _clean(answer.refusal)
        act.answered_by, act.usage = _clean(answer.model), answer.usage
        act.given = self._ignored.part("output", _data(answer.structured))
        if answer.structured is None and (data := wire.embedded(answer.text)) is not None:
            act.embedded = self._ignored.part("output", _data(data))
        others = [
            {"output": self._ignored.part("output", _data(other.structured)).decided}
            | {"calls": [{call.name: call.given.decided} for call in (self._asked(call) for call in other.tool_calls)]}
            for other in answer.others
            if other.tool_calls or other.structured is not None
        ]
        if others:
            act.given = self._ignored.part("choices", {"first": act.given.decided, "other choices": others})
        if answer.error:
            act.error, act.error_kind = _clean(answer.error), f"{answer.status} {_clean(answer.error_type)}"
            # An error inside a stream that began well is the provider's, unless it blames the request.
            broke_off = answer.status < 300 and "invalid" not in answer.error_type
            act.outage = answer.status in _UNAVAILABLE or answer.status >= 500 or broke_off

    def _asked(self, call: ToolCall) -> Asked:
        name = _clean(call.name)
        return Asked(name, self._ignored.part(name, _data(call.arguments)), call.id)


def _mark_inner_messages(acts: list[Act]) -> None:
    """Those with both ends in the run are performed, and so is a receive that came away empty from the same place."""
    sends = {act.sent_by for act in acts}
    places = {(act.site.identity, act.site.line) for act in acts if act.sent_by}
    for act in acts:
        if act.kind == Kind.MESSAGE:
            empty = bool(act.error) and (act.site.identity, act.site.line) in places
            act.entered |= bool(act.sent_by) or act.number in sends or empty


def counts_tokens(form: str, name: str) -> bool:
    """Such a call is recorded as a tool, but it does nothing, and its argument is the very prompt that has changed."""
    return form == Form.HTTP and name.endswith(("/count_tokens", "/input_tokens", ":countTokens"))


def _opened(data: Any) -> Any:
    """A result without its token counts, and with JSON text read, so that an amount in an HTTP body is a number."""
    if isinstance(data, str):
        inside = wire.structured(data)
        return data if inside is None else _opened(_data(inside))
    if isinstance(data, list):
        return [_opened(item) for item in data]
    if isinstance(data, dict):
        return {key: _opened(item) for key, item in data.items() if not _is_usage(key, item)}
    return data


def _is_usage(key: str, item: Any) -> bool:
    if not _USAGE.fullmatch(key):
        return False
    return key.endswith("_tokens") or (isinstance(item, dict) and any(map(_USAGE.fullmatch, item)))


def _data(value: Any) -> Any:
    return comparable(to_tree(value))


def _failed(act: Act, error: Any) -> None:
    if isinstance(error, dict):
        act.error, act.error_kind = str(plain(error)), str(error.get("type")).rpartition(":")[2]


def _clean(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
