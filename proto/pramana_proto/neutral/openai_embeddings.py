"""OpenAI's Embeddings. The vectors are left out: nobody reads them, and they decide nothing by themselves."""

from collections.abc import Iterable
from typing import Any

from pramana_proto.neutral.form import Answer, Message, Prompt, Usage
from pramana_proto.neutral.wire import mapping, number

HISTORY = ""  # it has none


def prompt(body: dict[str, Any]) -> Prompt:
    given = body.get("input")
    texts = [text for text in (given if isinstance(given, list) else [given]) if isinstance(text, str)]
    return Prompt("embeddings", messages=tuple(Message("user", text) for text in texts))


def answer(body: dict[str, Any]) -> Answer:
    return Answer(usage=Usage(number(mapping(body.get("usage")).get("prompt_tokens"))), finish="stop")


def gather(events: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {}
