"""A flight recorder for AI agents. With recording off, everything here only calls through."""

from pramana.agents import agent
from pramana.context import trace_id
from pramana.messages import areceive, asend, receive, send
from pramana.runs import run
from pramana.startup import flush, instrument
from pramana.tools import tool

__all__ = ["agent", "areceive", "asend", "flush", "instrument", "receive", "run", "send", "tool", "trace_id"]
