"""Values as a comparison sees them: JSON data, in which only what is really a string is one."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from hashlib import sha256
from typing import Any

import orjson

from pramana_proto.values import plain
from pramana_replayer.compare.outcomes import Change, How

TYPE = "(type)"
_CONTAINERS = {"tuple", "set", "frozenset", "ordered", "counter", "namespace", "subclass", "bytes", "bytearray"}
# A provider's or framework's own objects carry ids, timestamps and usage wherever the agent puts them.
_LIBRARIES = ("openai.", "anthropic.", "litellm.", "langchain_core.messages", "pydantic_ai.")
_REPLY_OBJECTS = ("chat.completion", "response")
_INCIDENTAL = re.compile(
    r"(\w*(call|use|run|request|response|conversation)_)?id|(created|completed)(_at)?|timestamp|usage(_metadata)?"
    r"|response_metadata|model(_name)?|provider_\w+|system_fingerprint|service_tier|signature|encrypted_content"
)
_LONG_ID, _LONGEST_KEY = 8, 256
_SORTED = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


@dataclass(frozen=True, slots=True)
class Exact:
    """A value that is written as text but is no prose, such as a `Decimal`, a date or an enum."""

    key: str
    shown: Any = field(compare=False)


def comparable(tree: Any) -> Any:
    if (cls := type(tree)) is float:
        return int(tree) if tree.is_integer() and abs(tree) < 1 << 53 else tree
    if cls is list:
        return list(map(comparable, tree))
    if cls is not dict:
        return tree
    if "$" not in tree:
        fields = {key: comparable(item) for key, item in tree.items()}
        is_reply = fields.get("object") in _REPLY_OBJECTS and {"model", "usage"} <= fields.keys()
        return _without_incidentals(fields) if is_reply else fields
    content, name = tree.get("v"), str(tree.get("type", ""))
    match tree["$"], content:
        case "model" | "object", dict():
            fields = comparable(content) | (comparable(tree.get("extra")) or {})
            fields = _without_incidentals(fields) if name.startswith(_LIBRARIES) else fields
            return {TYPE: Exact(name.rpartition(":")[2], name.rpartition(":")[2])} | fields
        case "dict", list():
            return {key if isinstance(key, str) else f"<{json.dumps(key)}>": comparable(item) for key, item in content}
        case "error", _:
            return {TYPE: Exact(name, name), "text": comparable(tree.get("text"))}
        case "decimal", str():
            with suppress(ArithmeticError):
                sign, digits, exponent = Decimal(content).as_tuple()
                if isinstance(exponent, int):  # 20 and 20.00 are one amount
                    kept = "".join(map(str, digits)).rstrip("0")
                    return Exact(f"decimal {sign} {kept} {exponent + len(digits) if kept else 0}", content)
        case "int", str() if len(content) < 1000:
            return Exact(content, str(int(content, 16)))
        case tag, _ if tag in _CONTAINERS and "state" not in tree:
            return comparable(content)
    return Exact(json.dumps(tree, sort_keys=True), plain(tree))


def _without_incidentals(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in fields.items() if not _INCIDENTAL.fullmatch(key)}


def key_of(data: Any) -> str:
    """Equal for equal data only. Python's own equality has True equal to 1."""
    text = orjson.dumps(data, lambda exact: {"$": exact.key}, _SORTED)
    return text.decode() if len(text) <= _LONGEST_KEY else f"#{sha256(text).hexdigest()}"


def shown(data: Any) -> Any:
    if isinstance(data, list):
        return [shown(item) for item in data]
    if isinstance(data, dict):
        return {key: shown(item) for key, item in data.items()}
    return data.shown if isinstance(data, Exact) else data


def differences(subject: str, old: Any, new: Any, path: str = "") -> Iterator[Change]:
    """Every place in which two values differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        places = [(f"{path}.{key}", key, key in old, key in new) for key in old | new]
    elif isinstance(old, list) and isinstance(new, list):
        places = [(f"{path}[{at}]", at, at < len(old), at < len(new)) for at in range(max(len(old), len(new)))]
    else:
        if type(old) is not type(new) or old != new:
            yield Change(How.CHANGED, subject, path, shown(old), shown(new))
        return
    for place, key, in_old, in_new in places:
        if in_old and in_new:
            yield from differences(subject, old[key], new[key], place)
        elif in_old:
            yield Change(How.MISSING, subject, place, old=shown(old[key]))
        else:
            yield Change(How.ADDED, subject, place, new=shown(new[key]))


def with_ids(data: Any, ids: Mapping[str, str], key: str = "") -> Any:
    """Data or a tree with one run's tool-call ids in place of the other's. A short id could be anything else too."""
    if isinstance(data, str):
        return ids.get(data, data) if len(data) >= _LONG_ID or key.endswith(("call_id", "use_id")) else data
    if isinstance(data, list):
        return [with_ids(item, ids, key) for item in data]
    if isinstance(data, dict):
        return {name: with_ids(item, ids, name) for name, item in data.items()}
    return data
