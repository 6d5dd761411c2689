"""Checks the `PRAMANA_*` variables for mistakes that a recording would pass over in silence."""

import os
import sys
from collections.abc import Iterator
from difflib import get_close_matches
from importlib.machinery import PathFinder
from importlib.util import find_spec

from pramana.named import listed
from pramana_exporter.settings import is_off
from pramana_proto.origin import package_of
from pramana_replayer.checks import Check, Level

_PREFIX = "PRAMANA_"
_FUNCTIONS = ("TOOLS", "RUNS", "REDACT")
_PLACES = ("STORE", "SPOOL", "ENDPOINT", "PROTOCOL", "HEADERS", "CERTIFICATE", "TOKEN")
KNOWN = ("RECORD", "KEEP", *_FUNCTIONS, *_PLACES)


def variables() -> Iterator[Check]:
    yield from misspelled()
    for name in _FUNCTIONS:
        yield from _functions(_PREFIX + name)
    if is_off():
        yield Check(Level.NOTE, "variables", "PRAMANA_RECORD turns recording off, except under `pramana record`")


def misspelled() -> Iterator[Check]:
    """With PRAMANA_REDACTOR for PRAMANA_REDACT, nothing would be redacted."""
    for name in os.environ:
        if name.upper().startswith(_PREFIX):
            for meant in get_close_matches(name[len(_PREFIX) :].upper(), KNOWN, 1, cutoff=0.75):
                if _PREFIX + meant not in os.environ:
                    yield Check(Level.FAIL, "variables", f"{name} has no effect: the variable is {_PREFIX}{meant}")


def _functions(variable: str) -> Iterator[Check]:
    """Their modules are the application's, so they are looked for and not imported."""
    for item, module in listed(os.environ.get(variable, "")).items():
        if not (package := package_of(module)):
            yield Check(Level.FAIL, "variables", f"{variable} has {item!r}, which is not module:function")
        elif package not in sys.modules and not _can_be_found(package):
            yield Check(Level.NOTE, "variables", f"{variable} names {item}, but no module {package} is found from here")


def _can_be_found(package: str) -> bool:
    return bool(PathFinder.find_spec(package, [os.getcwd()]) or find_spec(package))
