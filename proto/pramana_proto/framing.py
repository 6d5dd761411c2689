"""Puts many serialised values into one protobuf message, since each call of the library costs more than its bytes."""

from collections.abc import Iterable, Iterator

from pramana_proto.errors import DamagedError


class Prefixes(dict[int, bytes]):
    """By the length of a field's bytes, what protobuf writes before them: its number, then the length as a varint."""

    def __init__(self, number: int) -> None:
        self._tag = number << 3 | 2  # one byte, for numbers up to 15

    def __missing__(self, length: int) -> bytes:
        prefix, left = bytearray([self._tag]), length
        while left > 0x7F:
            prefix.append(left & 0x7F | 0x80)
            left >>= 7
        prefix.append(left)
        if len(self) >= 4096:
            self.clear()
        self[length] = made = bytes(prefix)
        return made

    def frame(self, value: bytes) -> bytes:
        """A message with only this field. Concatenated messages merge."""
        return self[len(value)] + value

    def join(self, values: list[bytes]) -> bytes:
        """A message with these values in its repeated field. The library would copy each of them three times."""
        pieces = values * 2
        pieces[::2], pieces[1::2] = map(self.__getitem__, map(len, values)), values
        return b"".join(pieces)


def batches(values: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    """Each is closed once it has `size` bytes. What came before a fault in `values` is given before the fault."""
    batch: list[bytes] = []
    room = size
    try:
        for value in values:
            batch.append(value)
            if (room := room - len(value) - 16) <= 0:  # empty values take memory too
                yield batch
                batch, room = [], size
    except DamagedError:
        yield batch
        raise
    if batch:
        yield batch
