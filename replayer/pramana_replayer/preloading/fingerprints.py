"""What a module holds just after its import, in terms that are the same in any process. Runs none of its code."""

import os
import re
import sys
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from logging import Logger
from pathlib import PosixPath
from types import BuiltinFunctionType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

_PLAIN = frozenset(map(id, (type(None), bool, float, Decimal, timedelta, PosixPath, re.Pattern)))
_TOKEN = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f-]{27}|[0-9a-f]{2,})"
)  # a random id or an address: no two processes share one
_DEPTH = 3


class Fingerprints:
    def __init__(self) -> None:
        # An object is looked into only where it first appears: a module that merely refers to it shares its changes.
        modules = list(sys.modules.values())
        self._seen = {id(item): (0, item) for module in modules for item in namespace_of(module).values()}

    def of(self, module: object) -> dict[str, int]:
        """By name. The hash seed must be the same in the processes that are compared."""
        found = {}
        for name, item in namespace_of(module).copy().items():
            if type(name) is str and (name[:2] != "__" or name == "__file__"):
                first = self._seen.get(id(item), (0,))[0]
                found[name] = first or hash(self._described(item, _DEPTH))
                self._seen.setdefault(id(item), (found[name], item))
        return found

    def _described(self, item: Any, depth: int) -> object:
        kind = type(item)
        if kind is str:
            return _TOKEN.sub("", item) if len(item) >= 10 else item
        if kind is bytes:
            return self._described(item.decode(), depth) if item.isascii() else len(item)
        if kind is int:
            return "this process" if item == os.getpid() else item
        if id(kind) in _PLAIN:  # a class need not be hashable
            return repr(item)
        if kind is BuiltinFunctionType:
            return item.__name__
        deeper = depth > 0 and id(item) not in self._seen
        if kind is FunctionType:
            defaults = deeper and depth == _DEPTH and self._described((item.__defaults__, item.__kwdefaults__), depth)
            return item.__code__.co_filename, item.__code__.co_firstlineno, defaults
        if issubclass(kind, type):
            return tuple(map(_name, _bases(item))), deeper and depth == _DEPTH and self._fields(_members(item), depth)
        # What is logged is no part of a verdict, and `typing` hands out the same objects to whoever asks first.
        if not deeper or issubclass(kind, Logger | ModuleType) or _members(kind).get("__module__") == "typing":
            return _name(kind)
        if kind is list or kind is tuple:
            return tuple(self._described(inner, depth - 1) for inner in item[:])
        if kind is set or kind is frozenset:
            return frozenset(self._described(inner, depth - 1) for inner in tuple(item))
        return _name(kind), self._fields(item if kind is dict else namespace_of(item), depth)

    def _fields(self, fields: Any, depth: int) -> object:
        """In no order, since some extensions fill a class in a random one."""
        named = [field for field in tuple(fields.items()) if type(field[0]) is str and field[0][:2] != "__"]
        return frozenset((self._described(key, 0), self._described(item, depth - 1)) for key, item in named)


def namespace_of(item: object) -> dict[str, Any]:
    """Not `vars`, which would make a lazy module or proxy load."""
    getter = next((own["__dict__"] for own in map(_members, _bases(type(item))) if "__dict__" in own), None)
    found = None
    if type(getter) is GetSetDescriptorType or type(getter) is MemberDescriptorType:
        with suppress(Exception):  # a proxy written in C
            found = getter.__get__(item)
    return found if type(found) is dict else {}


_name, _bases, _members = (vars(type)[name].__get__ for name in ("__qualname__", "__mro__", "__dict__"))
