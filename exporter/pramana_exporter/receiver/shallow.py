"""OTLP's messages with their inner parts left as bytes, so that a request is decoded a little at a time."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from opentelemetry.proto.trace.v1 import trace_pb2

_Field = descriptor_pb2.FieldDescriptorProto
_HEAD = ("trace_id", "span_id", "parent_span_id", "name", "kind", "start_time_unix_nano", "end_time_unix_nano")


def _types() -> list[Any]:
    pool = descriptor_pool.DescriptorPool()
    for file in trace_pb2.DESCRIPTOR.dependencies:
        pool.AddSerializedFile(file.serialized_pb)
    schema = descriptor_pb2.FileDescriptorProto.FromString(trace_pb2.DESCRIPTOR.serialized_pb)
    for message in schema.message_type:
        for field in list(message.field):
            if (message.name, field.name) in (("ScopeSpans", "spans"), ("Span", "attributes")):
                field.type = _Field.TYPE_BYTES
                field.ClearField("type_name")
            elif message.name == "Span" and field.name not in _HEAD:
                message.field.remove(field)
    spans = _Field(name="spans", number=1, label=_Field.LABEL_REPEATED, type=_Field.TYPE_MESSAGE, type_name="Span")
    schema.message_type.add(name="Spans", field=[spans])
    pool.AddSerializedFile(schema.SerializeToString())
    types = pool.FindFileByName(schema.name).message_types_by_name
    return [message_factory.GetMessageClass(types[name]) for name in ("TracesData", "Spans")]


# An export request whose spans are bytes; and a list of spans that have only their heads, and attributes as bytes.
ShallowRequest, ShallowSpans = _types()
