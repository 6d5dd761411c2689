"""What an automatic run decides before its first step, which is dropped if no step ever comes."""

import marshal
from collections.abc import Iterator
from typing import IO, Any

from pramana_proto.attributes import PAYLOAD
from pramana_proto.limits import MIB

HELD_LIMIT = 256 * MIB
_IN_MEMORY = MIB

Span = tuple[dict[str, Any], int]  # attributes and time


class Held:
    def __init__(self) -> None:
        self.lost = ""  # why some were not kept
        self._spans: list[Span] = []
        self._size = self._spilled = 0
        self._file: IO[bytes] | None = None

    def add(self, attributes: dict[str, Any], time_ns: int) -> None:
        if not self.lost:
            self._spans.append((attributes, time_ns))
            self._size += 512 + len(attributes.get(PAYLOAD, b""))
            if self._size > HELD_LIMIT:
                self._give_up(f"more than {HELD_LIMIT // MIB} MiB of decisions came before the first step")
            elif self._size > (self._spilled + 1) * _IN_MEMORY:
                self._spill()

    def __iter__(self) -> Iterator[Span]:
        if self._file:
            end = self._file.tell()
            self._file.seek(0)
            while self._file.tell() < end:
                yield from marshal.load(self._file)
        yield from self._spans

    def close(self) -> None:
        self._spans = []
        if self._file:
            self._file.close()
            self._file = None

    def _spill(self) -> None:
        from tempfile import TemporaryFile

        plain = [({k: str(v) if isinstance(v, str) else v for k, v in span.items()}, at) for span, at in self._spans]
        try:
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            marshal.dump(plain, self._file)
        except OSError as error:
            self._give_up(f"decisions before the first step could not be kept: {error.strerror}")
        self._spans, self._spilled = [], self._size // _IN_MEMORY

    def _give_up(self, reason: str) -> None:
        self.lost = reason
        self.close()
