"""A flight recorder for AI agents. With recording off, everything here only calls through."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pramana.agents import agent
    from pramana.context import trace_id
    from pramana.messages import areceive, asend, receive, send
    from pramana.runs import run
    from pramana.startup import flush, instrument
    from pramana.tools import tool

__all__ = ["agent", "areceive", "asend", "flush", "instrument", "receive", "run", "send", "tool", "trace_id"]
_MODULES = {
    **dict.fromkeys(("areceive", "asend", "receive", "send"), "messages"),
    **dict.fromkeys(("flush", "instrument"), "startup"),
    "agent": "agents",
    "run": "runs",
    "tool": "tools",
    "trace_id": "context",
}


def __getattr__(name: str) -> Any:
    # On use, since `opentelemetry-instrument` imports this package once more in its launcher, for the hash seed alone.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"{__name__}.{_MODULES[name]}"), name))


def __dir__() -> list[str]:
    return __all__
