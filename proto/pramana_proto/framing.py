"""Frames bytes as a field of a protobuf message. Concatenated messages merge, so joining such pieces makes one."""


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

    def join(self, values: list[bytes]) -> bytes:
        """A message with these values in its repeated field. The library would copy each of them three times."""
        pieces = values * 2
        pieces[::2], pieces[1::2] = map(self.__getitem__, map(len, values)), values
        return b"".join(pieces)
