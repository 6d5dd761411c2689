"""Trees as people read them."""

from typing import Any


def plain(tree: Any) -> Any:
    """JSON data without the tags: a `Decimal` becomes its digits and a model its fields. For display only."""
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
