"""Many tools import their libraries only as they run. A served one does not run, yet its result may need them."""

import dis
import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

from pramana.context import Hidden
from pramana_proto.origin import is_library, package_of


def import_as(functions: Iterable[Any]) -> None:
    """The tool's own code says which, and never the trace. The application's modules may connect on import."""
    with Hidden():
        for function in functions:
            for module, names in _imports(getattr(inspect.unwrap(function), "__code__", None)):
                with suppress(Exception):  # as the tool may have
                    if is_library(package_of(module)):
                        __import__(module, fromlist=names)


def _imports(code: object) -> Iterator[tuple[str, Any]]:
    if isinstance(code, CodeType):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME" and level.argval == 0:
                yield step.argval, names.argval or ()
        for inner in code.co_consts:
            yield from _imports(inner)
