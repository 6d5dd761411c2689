"""Tells application code from library code, and names a module the same whether it is run or imported."""

import inspect
import os
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import Any

OURS = frozenset({"pramana", "pramana_proto", "pramana_exporter", "pramana_replayer", "pramana_cli"})
_STANDARD = os.path.dirname(os.__file__) + os.sep
_claimed: set[str] = set()


def claim(package: str) -> bool:
    """Count an installed package as the application. Returns whether that is news."""
    known = package in _claimed or package in OURS
    _claimed.add(package)
    return not known


def is_application(namespace: Mapping[str, Any]) -> bool:
    """Whether the module with these globals is the user's own."""
    package = package_of(module_name(namespace))
    if package in OURS:
        return False
    file = namespace.get("__file__")
    if not isinstance(file, str):
        return package == "__main__"
    return package in _claimed or not _is_installed(file)


def is_library(package: str) -> bool:
    """Whether it is there to be imported, and is no module of the application's with that name."""
    spec = find_spec(package)
    file = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return bool(file) and not is_application({"__name__": package, "__file__": file})


def module_name(namespace: Mapping[str, Any]) -> str:
    """A library module's name, or the name that an application's file has within its package."""
    name, file = str(namespace.get("__name__", "")), namespace.get("__file__")
    if not isinstance(file, str) or file.startswith("<"):
        return name
    if _is_installed(file):
        return str(getattr(namespace.get("__spec__"), "name", name)) if name == "__main__" else name
    return _name_of_file(file)


def package_of(module: str) -> str:
    return module.partition(".")[0]


def class_name(cls: type) -> str:
    module = sys.modules.get(cls.__module__)
    return f"{module_name(vars(module)) if module else cls.__module__}:{cls.__qualname__}"


def is_application_class(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    # A module that was loaded by path may never have been registered. Nor is one that a C extension only names.
    return is_application(vars(module)) if module else any(map(inspect.isfunction, vars(cls).values()))


@cache
def _is_installed(file: str) -> bool:
    parts = file.split(os.sep)
    return (
        "site-packages" in parts
        or "dist-packages" in parts
        or file.startswith(_STANDARD)
        or os.path.dirname(file) == sysconfig.get_path("scripts")
    )


@cache
def _name_of_file(file: str) -> str:
    folder, base = os.path.split(os.path.abspath(file))
    stem = base.partition(".")[0]
    parts = [] if stem == "__init__" else [stem]
    while any(os.path.exists(os.path.join(folder, marker)) for marker in ("__init__.py", "__init__.pyc")):
        folder, package = os.path.split(folder)
        if not package:
            break
        parts.insert(0, package)
    return ".".join(parts)
