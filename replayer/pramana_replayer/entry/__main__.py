"""`--entry MODULE:NAME`: calls a function with a trace's recorded input. Runs in the agent's process."""

import asyncio
import inspect
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import aclosing, closing
from functools import reduce
from importlib import import_module
from itertools import count, islice
from traceback import walk_tb
from typing import Any, NoReturn

from pramana.call_site import claim
from pramana.runs import as_run
from pramana.shells import WRAPPED
from pramana.tools import name_of
from pramana_proto.trace import Trace
from pramana_proto.words import Outcome, RunKind
from pramana_replayer.child import driver as child
from pramana_replayer.child.driver import JobDriver, end_process
from pramana_replayer.entry import asgi, wsgi

_END = object()


def main(entry: str) -> None:
    driver = child.driver
    assert driver is not None, "the runner starts this module, with a job"
    target = _load(entry, driver)
    CALLERS[driver.trace.open.kind](target, driver)
    end_process()


def _load(entry: str, driver: JobDriver) -> Any:
    name, _, attribute = entry.rpartition(":")
    if name.endswith(".py") or os.sep in name:
        folder, name = os.path.split(name.removesuffix(".py"))
        sys.path.insert(0, os.path.abspath(folder))
    if not name or name.startswith("."):
        _refuse(driver, f"--entry takes a module's whole name or its file, such as agent:handle, not {entry!r}")
    try:
        module = import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        _refuse(driver, f"there is no module {name} in {os.getcwd()} or on the path")
    try:
        target: Any = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        _refuse(driver, f"the module {name} has no {attribute}")
    if not callable(target):
        _refuse(driver, f"--entry takes a function or an application, and {entry} is of type {type(target).__name__}")
    return target


def _refuse(driver: JobDriver, reason: str) -> NoReturn:
    driver.job.report({"usage": reason})
    end_process()


def _call_function(target: Any, driver: JobDriver) -> None:
    """The run takes its recorded arguments as it begins, so none are given here."""
    inner = inspect.unwrap(target, stop=lambda layer: hasattr(layer, WRAPPED))  # of an object such as a queue's task
    is_run = getattr(getattr(inner, WRAPPED, None), "nested_run", False)
    if is_run or name_of(target) == driver.trace.open.name or _needs_arguments(target):
        claim(getattr(target, "__globals__", {}))
        target, driver.any_function = target if is_run else as_run(target), True
    try:
        _finish(target(), _items_taken(driver.trace))
    except BaseException:
        if not driver.found:
            raise


def _call_script(target: Any, driver: JobDriver) -> None:
    if hasattr(target, WRAPPED) and _needs_arguments(target):
        _refuse_arguments(driver)
    try:
        sys.exit(_finish(target()))
    except TypeError as error:  # for others the signature cannot tell, since their decorator may give the arguments
        code = getattr(inspect.unwrap(target), "__code__", None)
        if _needs_arguments(target) and all(frame.f_code is not code for frame, _ in walk_tb(error.__traceback__)):
            _refuse_arguments(driver)
        raise


def _refuse_arguments(driver: JobDriver) -> NoReturn:
    cause = f"trace {driver.trace.id[:12]} is of a whole script, so it has no arguments for the --entry function"
    _refuse(driver, f"{cause}: give the command instead, such as `-- python {shlex.quote(driver.trace.open.name)}`")


def _call_application(target: Any, driver: JobDriver) -> None:
    kind = driver.trace.open.kind
    call, arguments = (asgi.call, 3) if kind == RunKind.ASGI else (wsgi.call, 2)
    if _takes(target, 0) and not _takes(target, 99):  # a factory, and no decorator's `*args`
        target = target()
    if not _takes(target, arguments):
        _refuse(driver, f"this trace is of a request, so --entry must name the {kind.upper()} application")
    call(target, driver)


def _takes(function: Any, arguments: int) -> bool:
    try:
        return inspect.signature(function).bind(*range(arguments)) is not None
    except (TypeError, ValueError):
        return False


def _needs_arguments(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)


def _items_taken(trace: Trace) -> int | None:
    """Of a generator whose caller stopped early."""
    abandoned = trace.close and trace.close.outcome == Outcome.ABANDONED and trace.result
    return len(abandoned.get("items", ())) if abandoned else None


def _finish(result: Any, items: int | None = None) -> Any:
    async def exhaust() -> None:
        async with aclosing(result):
            for _ in islice(count(), items):
                if await anext(result, _END) is _END:
                    break

    if inspect.isgenerator(result):
        with closing(result):
            return list(islice(result, items)) and None
    if inspect.isasyncgen(result):
        return asyncio.run(exhaust())
    return asyncio.run(result) if inspect.iscoroutine(result) else result


CALLERS: dict[str, Callable[[Any, JobDriver], None]] = {RunKind.FUNCTION: _call_function, RunKind.SCRIPT: _call_script}
CALLERS |= {RunKind.ASGI: _call_application, RunKind.WSGI: _call_application}

if __name__ == "__main__":
    main(os.environ["PRAMANA_ENTRY"])
