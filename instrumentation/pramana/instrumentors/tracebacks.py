"""A traceback that the application formats, often to show a model why a tool failed.

Its text is a read: a served exception has none of the tool's frames, and files and lines may change.
"""

import os
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any
from zlib import crc32

import pramana
from pramana.call_site import is_logging
from pramana.capture import capture
from pramana.instrumentors.base import Instrumentor
from pramana.reading import reader
from pramana.seam import Source
from pramana_proto.reads import Site
from pramana_proto.words import Kind

_TRACEBACK = Source(Kind.INPUT, lambda now, generator, live: live)
_SITE = Site("traceback", "format_exception")  # with no file, so that one more or fewer is no drift
_OUR_FRAME = f'File "{os.path.dirname(pramana.__file__)}{os.sep}'


def _format_exception(original: Any) -> Callable[..., Any]:
    def format_exception(*args: Any, **kwargs: Any) -> Any:
        parts = original(*args, **kwargs)
        by_format_exc = getattr(sys._getframe().f_back, "f_globals", None) is vars(traceback)
        if (found := reader(1 + by_format_exc)) is None or is_logging(sys._getframe()):
            return parts
        parts = [part for part in parts if not part.lstrip(" |").startswith(_OUR_FRAME)]
        # Only the traceback of the same error, with the same message, is served.
        errors = [given for given in (*args[:2], kwargs.get("value")) if isinstance(given, BaseException)]
        message = capture([*map(traceback.format_exception_only, errors)]).data or b""
        return found[0].read(_TRACEBACK, f"traceback {crc32(message):08x}", found[1], _SITE, None, parts)

    return format_exception


class TracebackInstrumentor(Instrumentor):
    module = "traceback"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "format_exception", _format_exception)


INSTRUMENTORS = [TracebackInstrumentor]
