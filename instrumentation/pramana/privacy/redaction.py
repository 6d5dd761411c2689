"""Applies the user's redactor (`PRAMANA_REDACT`) to every string and every dict in a payload."""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any

from pramana.privacy.reassembly import rewrite_stream
from pramana_proto.foreign_json import parsed, written
from pramana_proto.values import Encoder, from_tree

# Tags whose text has a syntax of its own. If the redactor changes such a text, what is left is a plain string.
_PARSED_TEXT = {"decimal", "uuid", "date", "datetime", "time", "ip_address", "ip_network", "enum"}
_NO_CONTENT = {"int", "float"}
_CONTENT_KEYS = ("v", "extra", "private", "state", "text", "cause", "shows")


class Redactor:
    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _function(self) -> Callable[[Any], Any]:
        """Imported on first use: at start-up the script's folder is not on the path yet."""
        module, _, attribute = self.name.partition(":")
        function: Callable[[Any], Any] = getattr(import_module(module.strip()), attribute.strip())
        return function

    @cached_property
    def _takes_dicts(self) -> bool:
        """A function written for text alone, such as one `re.sub`, is given only strings."""
        function = self._function
        try:
            return isinstance(function({}), dict)
        except (TypeError, AttributeError):
            return False

    def text(self, text: str) -> str:
        if text[:1] in ("{", "["):
            text = self._embedded_json(text)
        redacted = self._function(text)
        if not isinstance(redacted, str):
            raise TypeError("the redactor must return a string for a string")
        return redacted

    def body(self, body: bytes, *, stream: bool = False) -> bytes:
        """Of a model call. It keeps its bytes if nothing in it is redacted."""
        if stream:  # an event that was cut off halfway cannot be decoded, so it cannot be kept
            return rewrite_stream(body[: body.rfind(b"\n") + 1], self.text, self.json)
        if (data := parsed(body)) is None:
            return self.text(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        return body if (clean := self.json(data)) == data else written(clean)

    def json(self, data: Any) -> Any:
        """Plain JSON data, as in a model call's body."""
        if isinstance(data, str):
            return self.text(data)
        if isinstance(data, list):
            return [self.json(item) for item in data]
        if isinstance(data, dict):
            return self._dict({self.text(key): self.json(item) for key, item in data.items()})
        return data

    def tree(self, tree: Any) -> Any:
        """A value tree. The redactor sees the fields of an object as a dict, and never a tag."""
        if isinstance(tree, list):
            return [self.tree(item) for item in tree]
        if not isinstance(tree, dict):
            return self.json(tree)
        tag = tree.get("$")
        if tag is None:
            return self._fields({self.text(key): self.tree(item) for key, item in tree.items()})
        if tag in _NO_CONTENT:
            return tree
        if tag == "dict":
            pairs = self.tree(tree["v"])
            named = self._fields({key: item for key, item in pairs if isinstance(key, str) and key != "$"})
            others = [pair for pair in pairs if not isinstance(pair[0], str) or pair[0] == "$"]
            return {"$": tag, "v": [*others, *map(list, named.items())]}
        redacted = tree | {key: self.tree(tree[key]) for key in _CONTENT_KEYS if key in tree}
        return redacted["v"] if tag in _PARSED_TEXT and redacted != tree else redacted

    def _fields(self, fields: dict[str, Any]) -> Any:
        if not self._takes_dicts:
            return fields
        values = {key: from_tree(item) if isinstance(item, dict | list) else item for key, item in fields.items()}
        return Encoder().encode(self._dict(values))

    def _dict(self, data: dict[str, Any]) -> Any:
        if self._takes_dicts and not isinstance(data := self._function(data), dict):
            raise TypeError("the redactor must return a dict for a dict")
        return data

    def _embedded_json(self, text: str) -> str:
        """Tool calls and results travel as JSON within strings."""
        if (data := parsed(text)) is None or (redacted := self.json(data)) == data:
            return text
        return written(redacted).decode()
