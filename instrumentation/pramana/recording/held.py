"""What an automatic run decides before its first step, which is dropped if no step ever comes."""

import marshal
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

from msgspec import to_builtins
from msgspec.structs import astuple

from pramana_proto.limits import MIB
from pramana_proto.span import About, DecisionSpan

HELD_LIMIT = 256 * MIB
_IN_MEMORY = MIB
_SPANS_IN_MEMORY = 256  # orjson leaves 4 KiB allocated for even the smallest payload


class Held:
    def __init__(self) -> None:
        self.lost = ""  # why some were not kept
        self._spans: list[DecisionSpan] = []
        self._size = self._spilled = 0
        self._file: IO[bytes] | None = None

    def add(self, span: DecisionSpan) -> None:
        if not self.lost:
            self._spans.append(span)
            self._size += 512 + len(span.payload or b"")
            if self._size > HELD_LIMIT:
                self._give_up(f"more than {HELD_LIMIT // MIB} MiB of decisions came before the first step")
            elif self._size > (self._spilled + 1) * _IN_MEMORY or len(self._spans) > _SPANS_IN_MEMORY:
                self._spill()

    def __iter__(self) -> Iterator[DecisionSpan]:
        if self._file:
            end = self._file.tell()
            self._file.seek(0)
            while self._file.tell() < end:
                for trace_id, (event, fields), *rest in marshal.load(self._file):
                    yield DecisionSpan(trace_id, About(event, **fields), *rest)
        yield from self._spans

    def close(self) -> None:
        self._spans = []
        if self._file:
            self._file.close()
            self._file = None

    def _spill(self) -> None:
        try:
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            marshal.dump(_plain(self._spans), self._file)
        except OSError as error:
            self._give_up(f"decisions before the first step could not be kept: {error.strerror}")
        self._spans, self._spilled = [], self._size // _IN_MEMORY

    def _give_up(self, reason: str) -> None:
        self.lost = reason
        self.close()


def _plain(spans: list[DecisionSpan]) -> list[tuple[object, ...]]:
    """With no enums, which `marshal` refuses. It writes what many spans share only once."""
    shared = {about: to_builtins((about.event, about.fields)) for about in {span.about for span in spans}}
    return [(trace_id, shared[about], *rest) for trace_id, about, *rest in map(astuple, spans)]
