"""The conversations in a family of traces, with each turn shown once.

Every request repeats its conversation so far, perhaps trimmed, and a run may hold many conversations at once. So a
request is taken apart into turns, joined to the conversation whose reply it carries, and adds only what is new.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from pramana_cli.views import wording
from pramana_cli.views.causal_order import Happening
from pramana_cli.views.contents import input_of, output_of, why_absent
from pramana_cli.views.family import Family, Place
from pramana_proto.errors import DamagedError
from pramana_proto.http import Reply, Request
from pramana_proto.neutral import Answer, Message, Prompt, Prompts, ToolCall, ToolResult, read_answer
from pramana_proto.trace import Step, Trace
from pramana_proto.words import Form, Kind

ASSISTANT, CALL, RESULT, SYSTEM = "assistant", "call", "tool", "system"
REASONING, ERROR, ABSENT = "reasoning", "error", "absent"
_ENDINGS = {"length": "cut off at the token limit", "": "cut off, or its end is not marked", "refusal": "refused"}

Key = tuple[str, str]  # what makes two turns the same: a role and a text. Ids are left out, since they repeat
_Part = tuple[Key, str | ToolCall | ToolResult]


@dataclass(slots=True, eq=False)
class Turn:
    """Calls and results are put into words only when they are shown, as most of a long trace's are not."""

    role: str  # one of the words above, or the request's own, such as user
    said: str
    place: Place  # the model call in which it first appears
    index: int  # how many model calls came before that one
    call: ToolCall | None = None
    tool_step: Place | None = None  # the recorded step that performed the call
    performed: Step | None = None
    sent_back: ToolResult | None = None
    remark: str = ""

    @property
    def text(self) -> str:
        return wording.arguments(self.call.arguments) if self.call else self.said

    @property
    def result(self) -> str | None:
        """Of a call. One that never went back to the model is known only from its step."""
        if self.call and self.sent_back:
            return self.sent_back.text
        if output := self.performed and output_of(self.performed):
            return f"({output.absent})" if output.absent else output.line if output.failed else output.block
        return None

    @property
    def failed(self) -> bool:
        if self.role == ERROR or (self.sent_back and self.sent_back.failed):
            return True
        return bool(self.performed and (output := output_of(self.performed)) and output.failed)


@dataclass(slots=True, eq=False)
class Conversation:
    number: int
    agent: str
    lane: str
    models: list[str] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)


def conversations(family: Family, order: Sequence[Happening]) -> list[Conversation]:
    joiner = _Joiner(family)
    for happening in order:
        if is_model_call(happening):
            assert isinstance(happening.what, Step)
            joiner.add_model_call(happening.trace, happening.what)
        elif isinstance(happening.what, Step) and happening.what.start.kind == Kind.TOOL:
            joiner.add_tool_step(happening.trace, happening.what)
    return joiner.found


def is_model_call(happening: Happening) -> bool:
    return isinstance(happening.what, Step) and happening.what.start.kind == Kind.MODEL


@dataclass(slots=True, eq=False)
class _Thread:
    """A conversation while it is being joined."""

    shown: Conversation
    system: str = ""
    request: list[Key] = field(default_factory=list)  # the latest one
    reply: Key | None = None  # the last turn of the reply to it
    seen: dict[Key, Turn] = field(default_factory=dict)
    unanswered: dict[str, list[Turn]] = field(default_factory=lambda: defaultdict(list))  # calls, by their id


class _Joiner:
    def __init__(self, family: Family) -> None:
        self.found: list[Conversation] = []
        self._family = family
        self._prompts = Prompts()
        self._parts: dict[int, tuple[Message, list[_Part]]] = {}  # by the message's `id`
        self._index = -1
        self._place: Place = ("", 0)
        self._by_reply: dict[Hashable, _Thread] = {}
        self._latest: dict[Hashable, _Thread] = {}
        self._systems: dict[str, int] = {}
        self._unperformed: dict[tuple[str, str], list[Turn]] = defaultdict(list)

    def add_model_call(self, trace: Trace, step: Step) -> None:
        self._index, self._place = self._index + 1, (trace.id, step.number)
        prompt, answer = _read(step, self._prompts)
        if prompt and prompt.api == "embeddings":
            return
        speaker = (trace.id, step.start.lane, step.start.agent)
        parts = self._parts_of(prompt) if prompt else []
        thread, new = self._join(speaker, parts) if prompt else (self._latest.get(speaker), [])
        if thread is None:
            agent = self._family.agent(trace, step.start.agent)
            thread = _Thread(Conversation(len(self.found) + 1, agent, step.start.lane))
            self.found.append(thread.shown)
        self._latest[speaker] = thread
        if (model := step.start.model or (prompt and prompt.model)) and model not in thread.shown.models:
            thread.shown.models.append(model)
        if prompt is None:
            self._show(thread, ABSENT, f"this call is {input_of(step).absent or 'to an API that Pramana cannot read'}")
            return
        self._add_system(thread, prompt.system)
        for key, part in new:
            self._add_part(thread, key, part)
        thread.request, thread.reply = [key for key, _ in parts], None
        self._add_answer(thread, step, answer)

    def add_tool_step(self, trace: Trace, step: Step) -> None:
        if calls := self._unperformed.get((trace.id, step.start.name)):
            given = input_of(step).data if len(calls) > 1 else None
            turn = next((turn for turn in calls if turn.call and turn.call.arguments == given), calls[0])
            calls.remove(turn)
            turn.tool_step, turn.performed = (trace.id, step.number), step

    def _parts_of(self, prompt: Prompt) -> list[_Part]:
        known, parts = self._parts, []
        for message in prompt.messages:
            parts += (known.get(id(message)) or known.setdefault(id(message), (message, list(_parts(message)))))[1]
        return parts

    def _join(self, speaker: Hashable, parts: list[_Part]) -> tuple[_Thread | None, list[_Part]]:
        """The conversation that a request goes on with, and what it adds."""
        keys, latest = [key for key, _ in parts], self._latest.get(speaker)
        last = next((at for at in reversed(range(len(keys))) if keys[at][0] in (ASSISTANT, CALL)), -1)
        if last >= 0:
            cause = next((key for key in reversed(keys[:last]) if key[0] not in (ASSISTANT, CALL)), None)
            names = [(speaker, cause, keys[last]), (cause, keys[last]), (speaker, keys[last])]
            if thread := next(filter(None, map(self._by_reply.get, names)), None):
                if thread.request == keys and thread.reply != keys[last]:
                    return thread, []  # tried again
                _follow_new_ids(thread, parts[: last + 1])
                return thread, [part for part in parts[:last] if part[0] not in thread.seen] + parts[last + 1 :]
        if latest and latest.request and keys[: len(latest.request)] == latest.request:
            return latest, parts[len(latest.request) :]
        if latest and parts and isinstance(first := parts[0][1], ToolResult) and latest.unanswered.get(first.call_id):
            return latest, parts  # the provider keeps the history
        return None, parts

    def _add_system(self, thread: _Thread, system: str) -> None:
        if system and system != thread.system:
            first = self._systems.setdefault(system, thread.shown.number)
            if first == thread.shown.number:
                self._show(thread, SYSTEM, system).remark = "changed" if thread.system else ""
            else:
                self._show(thread, SYSTEM, "").remark = f"as in conversation {first}"
            thread.system = system

    def _add_part(self, thread: _Thread, key: Key, part: str | ToolCall | ToolResult) -> Turn:
        if isinstance(part, ToolCall):
            turn = self._show(thread, CALL, "")
            turn.call, turn.remark = part, "run by the provider" if part.hosted else ""
            thread.unanswered[part.id].append(turn)
        elif isinstance(part, ToolResult):
            calls = thread.unanswered[part.call_id]
            turn = calls.pop(0) if calls else self._show(thread, RESULT, part.text)
            turn.sent_back = part
            if turn.call and turn in (waiting := self._unperformed[turn.place[0], turn.call.name]):
                waiting.remove(turn)
        else:
            turn = self._show(thread, key[0], part)
        thread.seen[key] = turn
        return turn

    def _add_answer(self, thread: _Thread, step: Step, answer: Answer | None) -> None:
        if answer is None:
            why = "no reply was recorded" if step.end is None else f"the reply is {why_absent(step.end).absent}"
            self._show(thread, ABSENT, "the reply cannot be read" if step.output else why)
            return
        thread.unanswered.clear()
        if answer.reasoning:
            self._show(thread, REASONING, answer.reasoning)
        speaker, cause = (
            (self._place[0], step.start.lane, step.start.agent),
            thread.request[-1] if thread.request else None,
        )
        for number, choice in enumerate((answer, *answer.others), 1):
            parts = list(_parts(Message(ASSISTANT, choice.text or choice.refusal, choice.tool_calls)))
            turns = [self._add_part(thread, *part) for part in parts]
            for turn in turns:
                if turn.call and not turn.call.hosted:
                    self._unperformed[self._place[0], turn.call.name].append(turn)
            if not (turns or answer.error):
                turns = [self._show(thread, ASSISTANT, "")]
            if turns:
                remarks = [turns[-1].remark, f"choice {number}" * bool(answer.others), _ENDINGS.get(choice.finish)]
                turns[-1].remark = ", ".join(filter(None, remarks))
            for key, _ in parts:
                thread.reply = key
                self._by_reply |= dict.fromkeys([(speaker, cause, key), (cause, key), (speaker, key)], thread)
        if answer.error:
            self._show(thread, ERROR, answer.error)

    def _show(self, thread: _Thread, role: str, text: str) -> Turn:
        thread.shown.turns.append(Turn(role, text, self._place, self._index))
        return thread.shown.turns[-1]


def _parts(message: Message) -> Iterator[_Part]:
    """Providers group text, calls and results into messages differently, so each is a turn of its own."""
    for result in message.tool_results:
        yield (RESULT, result.text), result
    if text := " ".join([message.text, *(f"[{attachment}]" for attachment in message.attachments)]).strip():
        yield (message.role, text), text
    for call in message.tool_calls:
        yield (CALL, call.name + wording.compact(call.arguments, sort=True)), call


def _follow_new_ids(thread: _Thread, history: list[_Part]) -> None:
    """Some frameworks give the model's calls ids of their own before they send the results."""
    for key, part in reversed(history):
        if key[0] not in (ASSISTANT, CALL):
            return
        if isinstance(part, ToolCall) and not thread.unanswered.get(part.id) and key in thread.seen:
            thread.unanswered[part.id] = [thread.seen[key]]


def _read(step: Step, prompts: Prompts) -> tuple[Prompt | None, Answer | None]:
    if step.input is None or step.start.form != Form.HTTP:
        return None, None
    try:
        request = Request.unpack(step.input.bytes())
        return prompts.read(request), read_answer(request, Reply.unpack(step.output.bytes())) if step.output else None
    except DamagedError:
        return None, None
