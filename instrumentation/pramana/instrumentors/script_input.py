"""What a script reads from stdin, by any route."""

import io
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana import context, script
from pramana.context import NOWHERE, here
from pramana.instrumentors.base import Instrumentor
from pramana.seam import Source
from pramana_proto.words import Kind

_STDIN = Source(Kind.INPUT, lambda *_: b"")
_TERMINAL = Source(Kind.INPUT, lambda *_: False)


def _decide(source: Source, name: str, perform: Callable[[], Any]) -> Any:
    """Stdin is buffered, so its reads belong to no one site: they are served in their order."""
    place = here()
    if place is None or place.hidden:
        return perform()
    return place.run.mode.read(source, name, place.run.place.lane, NOWHERE, perform)


class _RecordedStdin(io.RawIOBase):
    def __init__(self, real: Any) -> None:
        self._real, self._left = real, b""
        self.name, self.mode = real.name, "rb"

    def readinto(self, buffer: Any) -> int | None:
        data = self._left or _decide(_STDIN, "stdin", lambda: self._read(len(buffer)))
        if data is None:
            return None
        taken, self._left = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)

    def _read(self, size: int) -> bytes | None:
        data: bytes | None = self._real.read(size)
        if data and len(data) == size and self._real.seekable() and (end := data.rfind(b"\n") + 1):
            self._real.seek(end - size, os.SEEK_CUR)  # whole lines, for the redactor's sake
            return data[:end]
        return data

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._real.fileno())

    def isatty(self) -> bool:
        return bool(_decide(_TERMINAL, "stdin.isatty", self._real.isatty))


class StdinInstrumentor(Instrumentor):
    module = "builtins"

    def patch(self, module: ModuleType) -> None:
        stdin = sys.stdin
        if type(stdin) is io.TextIOWrapper and hasattr(stdin.buffer, "raw"):
            buffered = io.BufferedReader(_RecordedStdin(stdin.buffer.raw), 1 << 16)
            recorded = io.TextIOWrapper(buffered, stdin.encoding, stdin.errors, "\n" if os.name != "nt" else None)
            recorded.mode = "r"  # type: ignore[misc]
            self.set(sys, "stdin", recorded)
            self.wrap(module, "input", lambda original: _input(original, recorded))


def _input(original: Any, stdin: io.TextIOWrapper) -> Callable[..., str]:
    def input(prompt: object = "", /) -> str:
        """At a terminal, `input` goes round both streams. Record it as it would have gone through them."""
        if sys.stdin is not stdin or sys.stdout is not sys.__stdout__ or not (os.isatty(0) and os.isatty(1)):
            return str(original(prompt))
        place = here()
        if script.script and place and place.run is context.process and not place.hidden:
            script.script.add_output(str(prompt).encode(stdin.encoding, "replace"))

        def typed() -> bytes:
            try:
                return f"{original(prompt)}\n".encode(stdin.encoding, "surrogateescape")
            except EOFError:
                return b""

        if not (line := _decide(_STDIN, "stdin", typed)):
            raise EOFError
        return str(line[:-1].decode(stdin.encoding, "surrogateescape"))

    return input


INSTRUMENTORS = [StdinInstrumentor]
