"""What tells apart values that cannot be rebuilt, so that a replay still notices when a step is given another.

Like the known types, each is keyed by `module:name`, here of any base class. None changes its value.
"""

import os
import re
from collections.abc import Callable
from typing import Any

from pramana_proto.limits import MIB
from pramana_proto.signals import let_through
from pramana_proto.values.responses import without_credentials
from pramana_proto.values.shapes import per_class

_LARGEST_BUFFER = 8 * MIB
_BOUNDARY = re.compile(r';\s*boundary="[^"]*"')  # random, and added as a message is sent


def _buffer(buffer: Any) -> Any:
    return content if len(content := buffer.getvalue()) <= _LARGEST_BUFFER else None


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
    names = (f"{str(base.__module__).partition('.')[0]}:{base.__name__}" for base in cls.__mro__)
    return next((_DESCRIPTIONS[name] for name in names if name in _DESCRIPTIONS), None)
