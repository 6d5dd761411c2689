"""Protobuf fields as bytes. Concatenated fields are a message, so a writer can serialise what repeats only once."""

from typing import Any

_BYTE = [bytes([value]) for value in range(256)]
_VARINT, _FIXED64, _SIZED = 0, 1, 2


def number(before: bytes, value: int) -> bytes:
    """`before`, then a varint: after a key, the field's value or its length."""
    while value > 0x7F:
        before += _BYTE[value & 0x7F | 0x80]
        value >>= 7
    return before + _BYTE[value]


def keys(message: Any, *names: str) -> list[bytes]:
    """What each of these fields begins with."""
    found = []
    for field in map(message.DESCRIPTOR.fields_by_name.get, names):
        kind = {field.TYPE_STRING: _SIZED, field.TYPE_BYTES: _SIZED, field.TYPE_FIXED64: _FIXED64}.get(field.type)
        found.append(number(b"", field.number << 3 | (kind or (_SIZED if field.default_value == [] else _VARINT))))
    return found
