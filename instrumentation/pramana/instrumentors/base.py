"""What every instrumentor shares: patching once its library is imported, and saying so if its seam has moved."""

import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any, ClassVar

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor
from wrapt import register_post_import_hook

from pramana import context
from pramana.patching import function_object, patch_builtin_type
from pramana_proto import origin
from pramana_proto.warning import warn_once

_IMMUTABLE_TYPE = 1 << 8


class Instrumentor(BaseInstrumentor):
    module: ClassVar[str]  # it is never imported for our sake
    required: ClassVar[bool] = False  # every version of its package has it, or steps would go unrecorded

    def __init_subclass__(cls) -> None:
        cls._instance = None  # each is a singleton, and would otherwise inherit its base's one instance

    @abstractmethod
    def patch(self, module: ModuleType) -> None:
        """Call `self.wrap` for each seam."""

    def wrap(self, owner: Any, name: str, make: Callable[[Any], Callable[..., Any]]) -> None:
        """Put `make(original)` in the place of a module's function or a class's method."""
        original = getattr(owner, name)
        replacement = make(original)
        if isinstance(owner, type) or isinstance(original, FunctionType):
            replacement = functools.wraps(original)(replacement)
        else:
            replacement = function_object(original, replacement, owner.__name__)
        if not isinstance(owner, type):
            self.replaced[id(original)] = replacement
        self.set(owner, name, replacement)

    def set(self, owner: Any, name: str, value: Any) -> None:
        self._originals.append((owner, name, inspect.getattr_static(owner, name)))
        _set(owner, name, value)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """With the originals back in their places."""
        ours = [(owner, name, inspect.getattr_static(owner, name)) for owner, name, _ in self._originals]
        try:
            for original in self._originals:
                _set(*original)
            yield
        finally:
            for replacement in ours:
                _set(*replacement)

    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def _instrument(self, **kwargs: Any) -> None:
        self.replaced: dict[int, Any] = {}
        self._originals: list[tuple[Any, str, Any]] = []
        register_post_import_hook(self._patch, self.module)
        if self.required:
            register_post_import_hook(self._look_for_module, origin.package_of(self.module))

    def _uninstrument(self, **kwargs: Any) -> None:
        while self._originals:
            _set(*self._originals.pop())

    def _patch(self, module: ModuleType) -> None:
        try:
            self.patch(module)
        except Exception as error:
            self._uninstrument()
            self._unsupported(str(error))

    def _look_for_module(self, package: ModuleType) -> None:
        """Among the files, since importing it would change the agent. One that has moved is never patched."""
        spec = getattr(package, "__spec__", None)
        if spec and type(spec.loader) is SourceFileLoader and not origin.is_application(vars(package)):
            for name in self.module.split(".")[1:]:
                spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
            if spec is None:
                self._unsupported("the module has gone")

    def _unsupported(self, why: str) -> None:
        warn_once(reason := f"this version of {self.module} is not supported, so its calls are not recorded ({why})")
        context.gap_in_every_run(reason)


def _set(owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, type) and owner.__flags__ & _IMMUTABLE_TYPE:
        patch_builtin_type(owner, name, value)
    else:
        setattr(owner, name, value)
