"""What an automatic run decides before its first step, which is dropped if no step ever comes."""

import marshal
from collections.abc import Iterator
from errno import ENOSPC
from os import strerror
from tempfile import TemporaryFile
from typing import IO, Any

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
        self._lengths: list[int] = []  # of what each spill wrote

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
            self._file.seek(0)
            for length in self._lengths:
                shared, spans = marshal.loads(self._file.read(length))
                abouts = [About(event, **fields) for event, fields in shared]
                for trace_id, place, *rest in spans:
                    yield DecisionSpan(trace_id, abouts[place], *rest)
        yield from self._spans

    def close(self) -> None:
        self._spans = []
        if self._file:
            self._file.close()
            self._file = None

    def _spill(self) -> None:
        try:
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            data = marshal.dumps(_plain(self._spans))
            if self._file.write(data) < len(data):
                raise OSError(ENOSPC, strerror(ENOSPC))
            self._lengths.append(len(data))
        except OSError as error:
            self._give_up(f"decisions before the first step could not be kept: {error.strerror}")
        self._spans, self._spilled = [], self._size // _IN_MEMORY

    def _give_up(self, reason: str) -> None:
        self.lost = reason
        self.close()


def _plain(spans: list[DecisionSpan]) -> Any:
    """What the spans are about, with no enums, which `marshal` refuses. Then the spans, each with a place in that."""
    places: dict[About, int] = {}
    rows = [(trace_id, places.setdefault(about, len(places)), *rest) for trace_id, about, *rest in map(astuple, spans)]
    return to_builtins([(about.event, about.fields) for about in places]), rows
