"""The application's own tracing: its provider, if it has set one, and the spans of other instrumentations."""

import atexit
import os
import re
from collections.abc import Callable
from functools import lru_cache
from os import urandom
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN, Span, Tracer

from pramana_proto import attributes as a

SCOPE = "pramana"
_MODEL_OPERATIONS = frozenset(a.OPERATIONS.values())
_MODEL_SCOPE = re.compile(r"(openai|anthropic|genai|bedrock|litellm|vertexai)(_v2|-\w+)?$|^anthropic")
_postponed: list[Callable[[], object]] = []


class _Ids:
    """The SDK's default draws from `random`, which would shift the agent's seeded sequence."""

    def generate_span_id(self) -> int:
        return int.from_bytes(urandom(8)) or 1

    def generate_trace_id(self) -> int:
        return int.from_bytes(urandom(16)) or 1

    def is_trace_id_random(self) -> bool:
        return True


def provider() -> Any:
    """None until the application has set one. `get_tracer_provider` might set one itself, from the environment."""
    return trace._TRACER_PROVIDER


@lru_cache(maxsize=1)
def _tracer_of(provider_id: int) -> Tracer:
    """By id, since not every provider is hashable."""
    tracer: Tracer = provider().get_tracer(SCOPE)
    return tracer


def tracer() -> Tracer:
    """Pramana's own tracer on the application's provider. No other tracer is touched."""
    ours = _tracer_of(id(provider()))
    inner = getattr(ours, "tracer", ours)  # Logfire wraps the SDK's, and swaps it when configured again
    if not isinstance(getattr(inner, "id_generator", _IDS), _Ids):
        inner.id_generator = _IDS  # type: ignore[union-attr]
    return ours


def is_model_span(span: Span) -> bool:
    if span is INVALID_SPAN:
        return False
    attributes = getattr(span, "attributes", None) or {}
    if attributes.get(a.OPERATION) in _MODEL_OPERATIONS or _inference_kind(span) in ("LLM", "EMBEDDING"):
        return True
    # Attribute limits may have cut those, and older conventions have neither.
    scope = getattr(getattr(span, "instrumentation_scope", None), "name", "")
    return bool(_MODEL_SCOPE.search(scope)) and not _is_of(span, "invoke_", "") and not is_tool_span(span, "")


def is_tool_span(span: Span, name: str) -> bool:
    if span is INVALID_SPAN:
        return False
    return _is_of(span, "execute_tool", name) or (_inference_kind(span) == "TOOL" and _is_named(span, name))


def is_agent_span(span: Span, name: str) -> bool:
    return _is_of(span, "invoke_agent", name) or (_inference_kind(span) == "AGENT" and _is_named(span, name))


def _is_of(span: Span, operation: str, name: str) -> bool:
    given = (getattr(span, "attributes", None) or {}).get(a.OPERATION, "")
    return (str(given).startswith(operation) or getattr(span, "name", "").startswith(operation)) and _is_named(
        span, name
    )


def _is_named(span: Span, name: str) -> bool:
    attributes = getattr(span, "attributes", None) or {}
    names = (attributes.get(key) for key in (a.TOOL, a.AGENT, "tool.name"))
    return not name or name in names or name in getattr(span, "name", "").split()


def _inference_kind(span: Span) -> object:
    return (getattr(span, "attributes", None) or {}).get("openinference.span.kind")


def before_shutdown(end_span: Callable[[], object]) -> None:
    """A script's run ends after the application's exit handlers, when its provider would already have shut down.

    The SDK's own handler is put off until after that. Any other shutdown calls `end_span` first.
    """
    given, process = provider(), os.getpid()

    def end_here() -> None:
        if os.getpid() == process:
            end_span()

    if handler := getattr(given, "_atexit_handler", None):
        atexit.unregister(handler)
        _postponed.append(lambda: given._atexit_handler and handler())
    else:
        atexit.register(end_here)
    if shutdown := getattr(given, "shutdown", None):

        def end_then_shut_down(*args: Any, **kwargs: Any) -> Any:
            end_here()
            return shutdown(*args, **kwargs)

        given.shutdown = end_then_shut_down


@atexit.register  # on import, which is before the script's run begins, so this comes after its end
def _shut_down() -> None:
    while _postponed:
        _postponed.pop()()


_IDS = _Ids()
