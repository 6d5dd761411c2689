"""Puts serialised values into protobuf messages, since each call of the library costs more than its bytes."""

from collections.abc import Iterable, Iterator

from pramana_proto.errors import DamagedError

NUMBER, FIXED64, BYTES = 0, 1, 2  # protobuf's wire types


class _Varints(dict[int, bytes]):
    def __missing__(self, value: int) -> bytes:
        made = _CONTINUED[value & 0x7F] + self[value >> 7]
        if value < 1 << 14:
            self[value] = made
        return made


_CONTINUED = [bytes([0x80 | low]) for low in range(0x80)]
VARINT = _Varints({value: bytes([value]) for value in range(0x80)})


def key(number: int, wire: int = NUMBER) -> bytes:
    """What a field begins with."""
    return VARINT[number << 3 | wire]


def packed(numbers: Iterable[int]) -> bytes:
    """What follows the key of a repeated number."""
    data = b"".join(map(VARINT.__getitem__, numbers))
    return VARINT[len(data)] + data


class Prefixes(dict[int, bytes]):
    """By the length of a field's bytes, what protobuf writes before them."""

    def __init__(self, number: int) -> None:
        self._key = key(number, BYTES)

    def __missing__(self, length: int) -> bytes:
        if len(self) >= 4096:
            self.clear()
        self[length] = made = self._key + VARINT[length]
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
