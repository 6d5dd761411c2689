from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Record(_message.Message):
    __slots__ = ("trace_id", "seq", "prev", "event", "time_ns", "digest", "size", "kind", "name", "step", "form", "marks", "outcome", "lane", "agent", "parent", "module", "function", "file", "line", "read_only", "enter", "redacted", "model", "provider", "input_tokens", "output_tokens", "peer", "link", "detail", "otel_trace_id", "otel_parent_id", "credentials", "version", "python", "hash_seed", "timezone", "tools", "runs", "redactor", "capture", "processors", "count")
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    SEQ_FIELD_NUMBER: _ClassVar[int]
    PREV_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    FORM_FIELD_NUMBER: _ClassVar[int]
    MARKS_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    LANE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    MODULE_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    ENTER_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    INPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PEER_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    OTEL_TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    OTEL_PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PYTHON_FIELD_NUMBER: _ClassVar[int]
    HASH_SEED_FIELD_NUMBER: _ClassVar[int]
    TIMEZONE_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    REDACTOR_FIELD_NUMBER: _ClassVar[int]
    CAPTURE_FIELD_NUMBER: _ClassVar[int]
    PROCESSORS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    trace_id: str
    seq: int
    prev: bytes
    event: str
    time_ns: int
    digest: bytes
    size: int
    kind: str
    name: str
    step: int
    form: str
    marks: _containers.RepeatedScalarFieldContainer[int]
    outcome: str
    lane: str
    agent: str
    parent: int
    module: str
    function: str
    file: str
    line: int
    read_only: bool
    enter: bool
    redacted: bool
    model: str
    provider: str
    input_tokens: int
    output_tokens: int
    peer: str
    link: str
    detail: str
    otel_trace_id: str
    otel_parent_id: str
    credentials: _containers.RepeatedScalarFieldContainer[str]
    version: int
    python: str
    hash_seed: str
    timezone: str
    tools: str
    runs: str
    redactor: str
    capture: int
    processors: _containers.RepeatedScalarFieldContainer[int]
    count: int
    def __init__(self, trace_id: _Optional[str] = ..., seq: _Optional[int] = ..., prev: _Optional[bytes] = ..., event: _Optional[str] = ..., time_ns: _Optional[int] = ..., digest: _Optional[bytes] = ..., size: _Optional[int] = ..., kind: _Optional[str] = ..., name: _Optional[str] = ..., step: _Optional[int] = ..., form: _Optional[str] = ..., marks: _Optional[_Iterable[int]] = ..., outcome: _Optional[str] = ..., lane: _Optional[str] = ..., agent: _Optional[str] = ..., parent: _Optional[int] = ..., module: _Optional[str] = ..., function: _Optional[str] = ..., file: _Optional[str] = ..., line: _Optional[int] = ..., read_only: _Optional[bool] = ..., enter: _Optional[bool] = ..., redacted: _Optional[bool] = ..., model: _Optional[str] = ..., provider: _Optional[str] = ..., input_tokens: _Optional[int] = ..., output_tokens: _Optional[int] = ..., peer: _Optional[str] = ..., link: _Optional[str] = ..., detail: _Optional[str] = ..., otel_trace_id: _Optional[str] = ..., otel_parent_id: _Optional[str] = ..., credentials: _Optional[_Iterable[str]] = ..., version: _Optional[int] = ..., python: _Optional[str] = ..., hash_seed: _Optional[str] = ..., timezone: _Optional[str] = ..., tools: _Optional[str] = ..., runs: _Optional[str] = ..., redactor: _Optional[str] = ..., capture: _Optional[int] = ..., processors: _Optional[_Iterable[int]] = ..., count: _Optional[int] = ...) -> None: ...

class Entry(_message.Message):
    __slots__ = ("record", "salt", "data", "base", "slot", "copies")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    SALT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    COPIES_FIELD_NUMBER: _ClassVar[int]
    record: bytes
    salt: bytes
    data: bytes
    base: int
    slot: int
    copies: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, record: _Optional[bytes] = ..., salt: _Optional[bytes] = ..., data: _Optional[bytes] = ..., base: _Optional[int] = ..., slot: _Optional[int] = ..., copies: _Optional[_Iterable[int]] = ...) -> None: ...

class Entries(_message.Message):
    __slots__ = ("entries",)
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, entries: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ("entries", "records")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[Entry]
    records: _containers.RepeatedCompositeFieldContainer[Record]
    def __init__(self, entries: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ..., records: _Optional[_Iterable[_Union[Record, _Mapping]]] = ...) -> None: ...
