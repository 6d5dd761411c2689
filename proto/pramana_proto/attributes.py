"""Span attribute names, and the record field that each one stands for."""

TRACE_ID = "pramana.trace_id"
EVENT = "pramana.event"
KIND = "pramana.kind"
NAME = "pramana.name"
STEP = "pramana.step"
FORM = "pramana.form"
MARKS = "pramana.marks"
OUTCOME = "pramana.outcome"
LANE = "pramana.lane"
PARENT = "pramana.parent"
READ_ONLY = "pramana.read_only"
ENTER = "pramana.enter"
REDACTED = "pramana.redacted"
PEER = "pramana.peer"
LINK = "pramana.link"
DETAIL = "pramana.detail"
OTEL_TRACE_ID = "pramana.otel.trace_id"
OTEL_PARENT_ID = "pramana.otel.parent_id"
CREDENTIALS = "pramana.credentials"
PYTHON = "process.runtime.version"
HASH_SEED = "pramana.hash_seed"
TIMEZONE = "pramana.timezone"
TOOLS = "pramana.tools"
RUNS = "pramana.runs"
REDACTOR = "pramana.redactor"
MODULE = "pramana.site.module"
FUNCTION = "code.function.name"
FILE = "code.file.path"
LINE = "code.line.number"
AGENT = "gen_ai.agent.name"
MODEL = "gen_ai.request.model"
PROVIDER = "gen_ai.provider.name"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"

PAYLOAD = "pramana.payload"  # the whole payload, on a span that is not chained yet

OPERATION = "gen_ai.operation.name"
TOOL = "gen_ai.tool.name"
# A model step's name, and its operation in the GenAI conventions.
OPERATIONS = {
    **dict.fromkeys(("chat", "messages", "responses", "converse"), "chat"),
    "completions": "text_completion",
    "embeddings": "embeddings",
    "generate_content": "generate_content",
}

# On a run's content-free span: the chain's count and head.
RECORDS = "pramana.records"
HEAD = "pramana.head"

# On a chained span, as it travels over OTLP.
SEQ = "pramana.seq"
ENTRY = "pramana.entry"  # the serialised entry, or one part of it
ENTRY_DIGEST = "pramana.entry_digest"
PART = "pramana.part"  # from 0, only if the entry is split
PARTS = "pramana.parts"
CHECKSUM = "pramana.checksum"  # of the span's name, ids, times and the other attributes named in this file

# On the span that ends a request: the traces whose closing records were sent, each with its count.
CLOSED = "pramana.closed"

FIELDS = {
    TRACE_ID: "trace_id",
    EVENT: "event",
    KIND: "kind",
    NAME: "name",
    STEP: "step",
    FORM: "form",
    MARKS: "marks",
    OUTCOME: "outcome",
    LANE: "lane",
    PARENT: "parent",
    READ_ONLY: "read_only",
    ENTER: "enter",
    REDACTED: "redacted",
    PEER: "peer",
    LINK: "link",
    DETAIL: "detail",
    OTEL_TRACE_ID: "otel_trace_id",
    OTEL_PARENT_ID: "otel_parent_id",
    CREDENTIALS: "credentials",
    PYTHON: "python",
    HASH_SEED: "hash_seed",
    TIMEZONE: "timezone",
    TOOLS: "tools",
    RUNS: "runs",
    REDACTOR: "redactor",
    MODULE: "module",
    FUNCTION: "function",
    FILE: "file",
    LINE: "line",
    AGENT: "agent",
    MODEL: "model",
    PROVIDER: "provider",
    INPUT_TOKENS: "input_tokens",
    OUTPUT_TOKENS: "output_tokens",
}
