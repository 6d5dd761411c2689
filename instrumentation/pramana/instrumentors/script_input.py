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

_CHUNK = 1 << 16
_STDIN = Source(Kind.INPUT, lambda *_: b"")
_TERMINAL = Source(Kind.INPUT, lambda *_: False)


def decide(source: Source, name: str, perform: Callable[[], Any]) -> Any:
    """Stdin is buffered, so its reads belong to no one site: they are served in their order.

    What a read raises is its value too. Most chats end with Ctrl-C at a prompt.
    """
    place = here()
    if place is None or place.hidden:
        return perform()
    value = place.run.mode.read(source, name, place.run.lane, NOWHERE, _outcome, perform)
    if isinstance(value, BaseException):
        raise value
    return value


def _outcome(perform: Callable[[], Any]) -> Any:
    try:
        return perform()
    except BaseException as error:
        return error


class _RecordedStdin(io.RawIOBase):
    """Hands over a line at a time, so that a tool that asks for one does not take the script's next ones with it."""

    def __init__(self, real: Any) -> None:
        self._real, self._ahead, self._left = real, io.BytesIO(), b""
        self.name, self.mode = real.name, "rb"

    def readinto(self, buffer: Any) -> int | None:
        data = self._left or decide(_STDIN, "stdin", self._line)
        if data is None:
            return None
        taken, self._left = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)

    def readall(self) -> bytes:
        left, self._left = self._left, b""
        return left + bytes(decide(_STDIN, "stdin", lambda: self._ahead.read() + (self._real.read() or b"")))

    def _line(self) -> bytes | None:
        line = self._ahead.readline()
        # Only a line that our own reading cut short is waited for: a single key press is not.
        if not line or (not line.endswith(b"\n") and self._ahead.tell() == _CHUNK):
            if (data := self._real.read(_CHUNK)) is None:
                return line or None
            self._ahead = io.BytesIO(data)
            line += self._ahead.readline()
        return line

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._real.fileno())

    def isatty(self) -> bool:
        return bool(decide(_TERMINAL, "stdin.isatty", self._real.isatty))


class StdinInstrumentor(Instrumentor):
    module = "builtins"

    def patch(self, module: ModuleType) -> None:
        stdin = sys.stdin
        if type(stdin) is io.TextIOWrapper and hasattr(stdin.buffer, "raw") and _is_unread(stdin):
            buffered = io.BufferedReader(_RecordedStdin(stdin.buffer.raw))
            recorded = io.TextIOWrapper(buffered, stdin.encoding, stdin.errors, "\n" if os.name != "nt" else None)
            recorded.mode = "r"  # type: ignore[misc]
            self.set(sys, "stdin", recorded)
            self.wrap(module, "input", lambda original: _input(original, recorded))


def _is_unread(stdin: io.TextIOWrapper) -> bool:
    """If `pramana.instrument()` comes after a read, what is buffered must not be lost."""
    try:
        stdin.reconfigure(encoding=stdin.encoding, errors=stdin.errors)
    except io.UnsupportedOperation:
        return False
    return True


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

        if not (line := decide(_STDIN, "stdin", typed)):
            raise EOFError
        return str(line[:-1].decode(stdin.encoding, "surrogateescape"))

    return input


INSTRUMENTORS = [StdinInstrumentor]
