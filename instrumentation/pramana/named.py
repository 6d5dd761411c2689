"""`PRAMANA_TOOLS` and `PRAMANA_RUNS`: the two decorators with no code change.

They apply only to modules that the application itself imports or runs.
"""

import atexit
import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType, FunctionType, ModuleType
from typing import Any

from wrapt import ObjectProxy, register_post_import_hook

from pramana.call_site import claim
from pramana.capture import Snapshot
from pramana.runs import as_run
from pramana.shells import WRAPPED
from pramana.tools import Tool, name_of
from pramana_proto import origin
from pramana_proto.warning import warn_once

Decorator = Callable[..., Any]


def listed(text: str) -> dict[str, str]:
    """Each item of a variable, with its module. That is empty if the item is not module:function."""
    found = {}
    for item in re.findall(r"[^\s,;]+", re.sub(r"\s*:\s*", ":", text)):
        place = item.partition(":")[0] if re.fullmatch(r"[\w./-]+:[\w.]+", item) else ""
        found[item] = place.removesuffix(".py").replace("/", ".").removeprefix("..")
    return found


class _Named:
    def __init__(self, variable: str, text: str, module: str, decorate: Decorator) -> None:
        self.module, self.attribute = module, text.partition(":")[2]
        self.label, self.decorate, self.done = f"{variable} names {text}", decorate, False
        self._is_layered = False

    def is_in(self, given: Any, module: dict[str, Any]) -> bool:
        """Whether an argument is this function, or is the `*args` that holds it alone."""
        given = given[0] if type(given) is tuple and len(given) == 1 else given
        return (
            type(given) is FunctionType
            and given.__qualname__ == self.attribute
            and given.__module__ == module["__name__"]
        )

    def layered(self, given: Any, module: dict[str, Any]) -> Any:
        """What one of the function's decorators is to get, since it may keep that, as a router or a task queue does."""
        if type(given) is tuple:
            return (self.layered(given[0], module),)
        self._is_layered = True
        return self._wrapped(given, module, layer=True)

    def _wrapped(self, found: Any, module: dict[str, Any], *, layer: bool = False) -> Any:
        if (tool := getattr(getattr(found, "__func__", found), WRAPPED, None)) and not tool.layer:
            return found
        if self.decorate is as_run:
            claim(module)
        return self.decorate(found, layer=layer)

    def wrap_in(self, module: ModuleType) -> bool:
        *path, last = self.attribute.split(".")
        owner: Any = module
        for name in path:
            owner = getattr(owner, name, None)
            owner = owner.__wrapped__ if isinstance(owner, ObjectProxy) else owner  # a class that is named too
        found = inspect.getattr_static(owner, last, None)
        if found is None or not (callable(found) or isinstance(found, classmethod) or self._is_layered):
            return False
        # An object that a decorator has made of the function, such as a task or a command, is left as it is.
        if not self._is_layered or (inspect.isroutine(found) and (callable(found) or isinstance(found, classmethod))):
            found = found if isinstance(owner, type | ModuleType) else getattr(owner, last)  # an instance's is bound
            if (wrapped := self._wrapped(found, vars(module))) is not found:
                setattr(owner, last, wrapped)
        self.done = True
        return True


def apply(tools: str, runs: str) -> None:
    wanted = [
        *_parse("PRAMANA_TOOLS", tools, lambda f, layer: Tool(name_of(f), layer=layer).wrap(f)),
        *_parse("PRAMANA_RUNS", runs, as_run),
    ]
    if wanted:
        _Definitions(wanted).install()
        for named in wanted:
            register_post_import_hook(partial(_after_import, named), named.module)


def _parse(variable: str, text: str, decorate: Decorator) -> list[_Named]:
    found = []
    for item, module in listed(text).items():
        if module:
            found.append(_Named(variable, item, module, decorate))
        else:
            warn_once(f"{variable} has {item!r}, which is not module:function, so it is not recorded")
    return found


def _after_import(named: _Named, module: ModuleType) -> None:
    if module.__name__ != "__main__" and not named.wrap_in(module) and not named.done:
        warn_once(f"{named.label}, but that module has no such function, so it is not recorded")


def _names_of(frame: FrameType) -> tuple[object, str]:
    return frame.f_globals.get("__name__"), origin.module_name(frame.f_globals)


class _Definitions:
    """Wraps each function right after its `def`, as a decorator would.

    After the import is too late: a script is still running, and `TOOLS = {"refund": refund}` has the bare function.
    So the top level of just those modules is traced, until each of their functions is found.
    """

    def __init__(self, wanted: list[_Named]) -> None:
        self._wanted = wanted
        self._outer: Any = None  # the tracer that was displaced, such as a debugger's
        self._awaited: set[object] = set()  # modules; one import may look for its module more than once

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        machinery = getattr(importlib, "_bootstrap")  # noqa: B009
        machinery._find_and_load = self._untraced(machinery._find_and_load)
        frame: FrameType | None = sys._getframe()
        while frame and not (frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"):
            frame = frame.f_back
        script = (
            os.path.basename(sys.argv[0]).removesuffix(".py") if sys.argv[0] != "-m" else sys.orig_argv[-len(sys.argv)]
        )
        if frame:  # `pramana.instrument()` in the script itself
            if tracer := self._tracer_for(frame):
                self._arm("__main__")
                frame.f_trace = tracer
        elif any(named.module.rpartition(".")[2] in (script.rpartition(".")[2], "__main__") for named in self._wanted):
            self._arm("__main__")
        atexit.register(self._report)

    def find_spec(self, name: str, *_: object) -> None:
        if any(named.module == name and not named.done for named in self._wanted):
            self._arm(name)

    def _untraced(self, find_and_load: Any) -> Any:
        """What an awaited module imports would take three times as long. `find_spec` arms again if need be."""

        def untraced(*args: Any, **kwargs: Any) -> Any:
            awaited = tuple(self._awaited) if sys.gettrace() == self._on_call else ()
            self._release(awaited)
            try:
                return find_and_load(*args, **kwargs)
            finally:
                for module in awaited:
                    self._arm(str(module))

        # By that name `warnings` passes over the frame, and still blames the module that imports.
        untraced.__code__ = untraced.__code__.replace(co_filename="<pramana in importlib._bootstrap>")
        return untraced

    def _arm(self, module: str) -> None:
        if not self._awaited:
            self._outer = sys.gettrace()
        self._awaited.add(module)
        sys.settrace(self._on_call)

    def _release(self, names: tuple[object, ...]) -> None:
        """Tracing makes all code several times slower, so it ends with the last module that needs it."""
        if self._awaited.intersection(names):
            self._awaited.difference_update(names)
            if not self._awaited:
                sys.settrace(self._outer)

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        # The names first, since reading `f_code` is an audit event.
        if (caller := frame.f_back) and caller.f_globals.get("__name__") in self._awaited:
            self._offer_layers(frame, caller)
        if frame.f_globals.get("__name__") not in self._awaited:
            return None
        return self._tracer_for(frame) if frame.f_code.co_name == "<module>" and frame.f_trace is None else None

    def _offer_layers(self, frame: FrameType, caller: FrameType) -> None:
        """A call from the top of a module or class may be a decorator's. A tracer can change its arguments."""
        is_ours = origin.package_of(str(frame.f_globals.get("__name__"))) in origin.OURS
        is_decorator = frame.f_code.co_flags & ~caller.f_code.co_flags & inspect.CO_OPTIMIZED
        if is_decorator and not is_ours and Snapshot.revision >= 3:
            arguments = frame.f_locals
            for named in self._wanted:
                if not named.done and named.module in _names_of(caller):
                    for name, given in list(arguments.items()):
                        if named.is_in(given, caller.f_globals):
                            arguments[name] = named.layered(given, caller.f_globals)

    def _tracer_for(self, frame: FrameType) -> Any:
        names = _names_of(frame)
        pending = [named for named in self._wanted if named.module in names]
        module = sys.modules.get(str(names[0]))
        if not pending or module is None:
            self._release(names)
            return None

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            pending[:] = [named for named in pending if not named.wrap_in(module)]
            if pending and event != "return":
                return on_line
            frame.f_trace = None
            self._release(names)
            return None

        return on_line

    def _report(self) -> None:
        main = sys.modules["__main__"]
        for named in self._wanted:
            if not named.done and named.module in ("__main__", origin.module_name(vars(main))):
                warn_once(f"{named.label}, but the script has no such function, so it was not recorded")
