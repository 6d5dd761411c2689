"""The fixed vocabulary of records."""

from enum import IntEnum, StrEnum

FORMAT_VERSION = 1
ROOT_LANE = "main"
IMPORT_LANE = "import"  # reads that application modules make while they are imported
INTERRUPT = "interrupt"  # the topic of a note
NESTED_RUN = "run"  # the detail of a step's start, if the step is a run with a trace of its own


class Event(StrEnum):
    OPEN = "open"
    START = "start"
    END = "end"
    READS = "reads"
    OUTPUT = "output"
    GAP = "gap"
    NOTE = "note"
    CLOSE = "close"


class Kind(StrEnum):
    MODEL = "model"
    TOOL = "tool"
    MESSAGE = "message"
    CLOCK = "clock"
    RANDOM = "random"
    INPUT = "input"


class RunKind(StrEnum):
    SCRIPT = "script"
    FUNCTION = "function"
    ASGI = "asgi"
    WSGI = "wsgi"
    LINKED = "linked"  # a forked child, or what a lane did after its run had ended


class Form(StrEnum):
    VALUE = "value"
    HTTP = "http"


class Outcome(StrEnum):
    RETURNED = "returned"
    RAISED = "raised"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"  # a stream that the agent did not read to its end


class Status(StrEnum):
    COMPLETE = "complete"
    OPEN = "open"
    INCOMPLETE = "incomplete"


class Pace(IntEnum):
    """How a result reached its lane. A mark is `4 * tick + pace`, and 0 where order does not matter."""

    AT_ONCE = 0  # no other lane could run in the meantime
    WAITED = 1
    CROWDED = 2  # it waited, and the event loop had other work ready when it arrived
