"""Values, times and counts as the views write them."""

from datetime import datetime
from json import JSONEncoder
from typing import Any

# Not orjson: a model's arguments may hold integers of any size, and lone surrogates.
_COMPACT = JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_SORTED = JSONEncoder(ensure_ascii=False, sort_keys=True)
_INDENTED = JSONEncoder(ensure_ascii=False, indent=2)


def compact(value: Any, *, sort: bool = False) -> str:
    return _encoded(_SORTED if sort else _COMPACT, value)


def literal(value: Any) -> str:
    """On one line. Text that holds double quotes, as JSON does, reads better in single ones."""
    return repr(value) if isinstance(value, str) and '"' in value else compact(value)


def indented(value: Any) -> str:
    """Text as itself, and anything else as JSON."""
    return value if isinstance(value, str) else _encoded(_INDENTED, value)


def readable(value: Any) -> str:
    """As JSON, so that `20` and `"20"` differ, and on one line if that is short."""
    line = literal(value)
    return line if len(line) <= 60 or isinstance(value, str) else indented(value)


def arguments(given: Any) -> str:
    if not isinstance(given, dict):
        return literal(given)
    return ", ".join(f"{name}={literal(value)}" for name, value in given.items())


def moment(nanoseconds: int) -> str:
    """In local time."""
    return datetime.fromtimestamp(nanoseconds // 10**9).isoformat(" ")


def duration(nanoseconds: float) -> str:
    seconds = max(nanoseconds, 0) / 1e9
    if seconds < 0.00995:
        return f"{seconds * 1000:.1f} ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.995:
        return f"{seconds:.2f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _encoded(encoder: JSONEncoder, value: Any) -> str:
    try:
        return encoder.encode(value)
    except RecursionError:
        return "(nested too deeply to show)"
