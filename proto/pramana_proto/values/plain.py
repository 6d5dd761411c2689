"""Trees as people read them."""

import re
from decimal import Decimal
from typing import Any

_INTEGER = re.compile("-?0x[0-9a-f]{1,10000}")  # a longer one stays in hex, since converting takes quadratic time


def plain(tree: Any) -> Any:
    """JSON data without the tags: a `Decimal` or an integer past 64 bits becomes its digits, and a model its fields.

    For display only.
    """
    if isinstance(tree, list):
        return [plain(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "$" not in tree:
        return {key: plain(item) for key, item in tree.items()}
    content, name = tree.get("v"), str(tree.get("type", "")).rpartition(":")[2]
    match tree["$"], content:
        case "error", _:
            return f"{name}: {plain(tree.get('text'))}"
        case "opaque", _:
            return plain(tree["shows"]) if "shows" in tree else f"<unrecorded {name}>"
        case "int", str() if _INTEGER.fullmatch(content):
            return str(Decimal(int(content, 16)))  # `str` of an int has a limit, which a program can lower
        case "binary", str():
            return f"<{len(content)} bytes>"
        case "text", list():
            return "".join(part if isinstance(part, str) else "\ufffd" for part in content)
        case "dict", list() if all(isinstance(pair, list) and len(pair) == 2 for pair in content):
            return {str(plain(key)): plain(item) for key, item in content}
        case "model", dict() if isinstance(tree.get("extra"), dict):
            return plain(content | tree["extra"])
        case "datetime" | "time", [moment, *_]:
            return plain(moment)
    return plain(content)
