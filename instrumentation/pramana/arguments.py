"""Names a call's arguments, and leaves out those that are not the agent's decision."""

import inspect
from functools import cached_property
from typing import Any

from pramana_proto.values import SCALARS, Inert, from_tree, restore
from pramana_proto.values.shapes import per_class

_FRAMEWORKS = (
    "pydantic_ai",
    "agents",
    "mcp",
    "fastmcp",
    "langchain",
    "langgraph",
    "llama_index",
    "workflows",
    "crewai",
)
_CONTEXTS = ("Context", "ContextWrapper", "Runtime", "CallbackManager", "CallbackManagerForToolRun")
_RECEIVERS = ("self", "cls")


class Parameters:
    def __init__(self, function: Any) -> None:
        self._function: Any = getattr(function, "__func__", function) if type(function) is classmethod else function

    @cached_property
    def signature(self) -> inspect.Signature | None:
        try:
            return inspect.signature(self._function)
        except (TypeError, ValueError):
            return None

    @cached_property
    def _layout(self) -> tuple[list[str], dict[str, Any], str]:
        """The names of positional parameters, the defaults of all, and the name for further positional arguments."""
        found = self.signature.parameters.values() if self.signature else ()
        positional = [p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        defaults = {p.name: p.default for p in found if p.default is not p.empty}
        return positional, defaults, next((p.name for p in found if p.kind is p.VAR_POSITIONAL), "args")

    def name(self, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Every argument by name, defaults included, so that how a call is spelled does not matter."""
        positional, defaults, rest = self._layout
        named = dict(zip(positional, args)) if args else {}  # noqa: B905 - the keyword doubles its cost
        if len(args) > len(positional):
            named[rest] = tuple(args[len(positional) :])
        named |= kwargs
        for name in defaults:
            if name not in named:
                named[name] = defaults[name]
        if positional and positional[0] in _RECEIVERS:
            named.pop(positional[0], None)
        if SCALARS.issuperset(map(type, named.values())):
            return named
        return {name: value for name, value in named.items() if not _is_context(type(value))}

    def replace(self, args: list[Any], kwargs: dict[str, Any], trees: dict[str, Any]) -> None:
        """Put recorded arguments in place of a call's own. What could not be recorded stays the caller's."""
        positional, defaults, rest = self._layout
        own = dict(zip(positional, args, strict=False)) | kwargs
        values = {name: value for name, value in own.items() if _is_context(type(value))}
        for name, tree in trees.items():
            recorded, live = from_tree(tree), own.get(name, defaults.get(name, Inert))
            values[name] = restore(live, recorded) if live is not Inert and has_opaque(tree) else recorded
        known = self.signature.parameters if self.signature else {}
        # A parameter that has been renamed takes the recorded argument in its place.
        renamed = iter([name for name in trees if name not in known])
        for name in positional:
            if name not in values and name not in defaults and name not in _RECEIVERS and (old := next(renamed, None)):
                values[name] = values.pop(old)
        args[:] = [values.pop(name, own.get(name, defaults.get(name, Inert(name)))) for name in positional]
        args += values.pop(rest, ())
        kwargs.clear()
        kwargs.update(values)


@per_class
def _is_context(cls: type) -> bool:
    return any(
        str(base.__module__).startswith(_FRAMEWORKS) and base.__name__.endswith(_CONTEXTS) for base in cls.__mro__
    )


def has_opaque(tree: Any) -> bool:
    if isinstance(tree, dict):
        return tree.get("$") == "opaque" or any(map(has_opaque, tree.values()))
    return isinstance(tree, list) and any(map(has_opaque, tree))
