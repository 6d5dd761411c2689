"""What tells apart values that cannot be rebuilt, so that a replay still notices when a step is given another.

Like the known types, each is keyed by `module:name`, here of any base class. None changes its value.
"""

import datetime as dt
import os
import re
from collections.abc import Callable
from typing import Any

from pramana_proto.credential_names import is_credential
from pramana_proto.limits import MIB
from pramana_proto.origin import is_application_class
from pramana_proto.signals import let_through
from pramana_proto.values.holders import contents_of, place_in, without_secrets
from pramana_proto.values.responses import without_credentials
from pramana_proto.values.shapes import by_base, per_class, slots_of, state_of

_LARGEST_BUFFER = 8 * MIB
_CACHED = re.compile("hash|cache")
_BOUNDARY = re.compile(r';\s*boundary="[^"]*"')  # random, and added as a message is sent


def _buffer(buffer: Any) -> Any:
    return content if len(content := buffer.getvalue()) <= _LARGEST_BUFFER else None


def _memory(memory: Any) -> Any:
    """Not through a view of its own, during which another thread could not resize it."""
    return memory.tobytes() if getattr(memory, "nbytes", len(memory) * memory.itemsize) <= _LARGEST_BUFFER else None


def _state(value: Any) -> Any:
    """Without what it works out when first asked, which may happen inside a tool."""
    cls, state = type(value), state_of(value)
    own = (name for name in state if not _CACHED.search(name) and (name in slots_of(cls) or not hasattr(cls, name)))
    return without_secrets((name, state[name]) for name in own) or None


def _file(file: Any) -> Any:
    """Without its folder, which is another on each machine."""
    return os.path.basename(name) if isinstance(name := getattr(file, "name", None), str) else None


def _email(message: Any) -> Any:
    headers = [[name, _BOUNDARY.sub("", str(value))] for name, value in message.items()]
    return {"headers": headers, "content": message.get_payload()}


def _name(value: Any) -> Any:
    """Without its module, so that moving it is no change."""
    return str(value.__name__)


_DESCRIPTIONS: dict[str, Callable[[Any], Any]] = {
    **{f"builtins:{kind}": _name for kind in ("function", "builtin_function_or_method", "method", "type", "module")},
    **{f"builtins:dict_{view}": list for view in ("keys", "values", "items")},
    **{f"_io:{kind}": _file for kind in ("FileIO", "BufferedReader", "BufferedWriter", "BufferedRandom")},
    "_io:TextIOWrapper": _file,
    "_io:BytesIO": _buffer,
    "_io:StringIO": _buffer,
    "builtins:slice": lambda part: [part.start, part.stop, part.step],
    "functools:partial": lambda call: [call.func, list(call.args), call.keywords],
    "re:Pattern": lambda pattern: [pattern.pattern, pattern.flags],
    "datetime:timezone": str,
    "zoneinfo:ZoneInfo": lambda zone: zone.key,
    # Libraries' subclasses of plain values
    "builtins:str": str.__str__,
    "builtins:bytes": bytes.__bytes__,
    "builtins:int": int.__int__,
    "builtins:float": float.__float__,
    "builtins:tuple": lambda items: list(tuple.__iter__(items)),
    "builtins:frozenset": lambda items: set(frozenset.__iter__(items)),
    "datetime:datetime": dt.datetime.isoformat,
    "datetime:date": dt.date.isoformat,
    "datetime:time": dt.time.isoformat,
    "datetime:timedelta": dt.timedelta.total_seconds,
    **dict.fromkeys(("decimal:Decimal", "uuid:UUID", "collections:UserString"), str),
    **dict.fromkeys(("builtins:memoryview", "array:array"), _memory),
    "string:Template": lambda template: template.template,
    "xml:Element": lambda element: [element.tag, element.attrib, element.text, element.tail, list(element)],
    "urllib:Request": lambda request: [request.get_method(), without_credentials(request.full_url), request.data],
    **dict.fromkeys(
        ("httpx:Headers", "httpx2:Headers", "requests:CaseInsensitiveDict"),
        lambda headers: {name: value for name, value in headers.items() if not is_credential(name)},
    ),
    "email:Message": _email,
    "google:Message": str,  # protobuf
    **dict.fromkeys(("httpx:URL", "httpx2:URL", "yarl:URL"), lambda url: without_credentials(str(url))),
}


def description_of(value: Any) -> Any:
    """A simpler value, or None if it has none, as a closed buffer has not."""
    try:
        return describe(value) if (describe := _describer(type(value))) else None
    except Exception as error:
        let_through(error)
        return None


@per_class
def _describer(cls: type) -> Callable[[Any], Any] | None:
    if any(is_credential(base.__name__) for base in cls.__mro__ if base.__module__ != "builtins"):
        return None  # a signing key, a token, a session
    return by_base(_DESCRIPTIONS, cls) or (contents_of if place_in(cls) else _state if _is_value(cls) else None)


def _is_value(cls: Any) -> bool:
    """A library's that is equal and hashed by what it holds, as an id, version or amount is. A proxy is none."""
    by_value = cls.__eq__ is not object.__eq__ and cls.__hash__ not in (None, object.__hash__)
    return by_value and not hasattr(cls, "__getattr__") and not is_application_class(cls)
