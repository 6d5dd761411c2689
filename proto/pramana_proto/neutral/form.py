"""A model call as every provider would put it: a `Prompt` and its `Answer`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Any  # JSON data, or the model's own text where that is not JSON
    id: str = ""
    hosted: bool = False  # the provider ran it, as it does a web search


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Message:
    role: str  # user, assistant or tool; system only where it comes in the middle of a conversation
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_results: tuple[ToolResult, ...] = ()
    attachments: tuple[str, ...] = ()  # the type of each part that is not text, such as "image"


@dataclass(frozen=True, slots=True)
class Prompt:
    api: str  # chat, responses, anthropic, gemini, converse, ollama or embeddings
    model: str = ""
    system: str = ""
    messages: tuple[Message, ...] = ()
    tools: tuple[str, ...] = ()
    streamed: bool = False
    outside: tuple[str, ...] = ()  # how the request has the provider act on other systems or on stored state


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


@dataclass(frozen=True, slots=True)
class Answer:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    structured: Any = None  # the text as data, if all of it is one JSON object or array
    refusal: str = ""
    reasoning: str = ""
    error: str = ""  # why the call failed; empty if it did not
    error_type: str = ""  # the provider's word for it, or the class of the client's exception
    status: int = 200  # 0 if no reply came
    usage: Usage = Usage()
    model: str = ""
    finish: str = ""  # stop, tool_calls, length or refusal; empty if the stream was cut off or the reply is pending
    others: tuple["Answer", ...] = ()  # the further choices of a request for several
