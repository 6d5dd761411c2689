"""A store keeps consecutive entries of a trace together, compressed as one, in rows called segments."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import zstandard
from google.protobuf.message import DecodeError
from msgspec import Struct

from pramana_proto.errors import DamagedError
from pramana_proto.framing import Prefixes
from pramana_proto.limits import MAX_ENTRY, MIB
from pramana_proto.v1.record_pb2 import Entries, Record

SEGMENT_SIZE = MIB
_LEVEL = 1  # level 3 takes twice as long, in the agent's process, for a twentieth less
_ENTRIES = Prefixes(Entries.ENTRIES_FIELD_NUMBER)


class Link(Struct, gc=False):
    """A serialised entry, with what a store reads from it."""

    entry: bytes
    record: Record
    seq: int
    hash: bytes


class Segment(NamedTuple):
    trace_id: str
    first: int
    last: int
    prev: bytes  # the hash before its first record
    head: bytes  # the hash of its last
    size: int  # before compression
    data: bytes = b""


class Packer:
    """Not for use by two threads at once."""

    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=_LEVEL, write_checksum=True)
        self._decompressor = zstandard.ZstdDecompressor()

    def segments(self, links: list[Link]) -> Iterator[Segment]:
        """Cut one trace's links, given in order, wherever one does not follow from the one before."""
        start = size = 0
        last = links[0]
        for at, link in enumerate(links):
            if at and (size >= SEGMENT_SIZE or link.seq != last.seq + 1 or link.record.prev != last.hash):
                yield self._segment(links[start:at], size)
                start, size = at, 0
            size += len(link.entry)
            last = link
        yield self._segment(links[start:], size)

    def pack(self, entries: Iterable[bytes]) -> bytes:
        return self._compressor.compress(_ENTRIES.join(list(entries)))

    def unpack(self, data: bytes) -> list[bytes]:
        try:
            if not 0 <= zstandard.frame_content_size(data) <= MAX_ENTRY + 2 * SEGMENT_SIZE:
                raise DamagedError("is in a row that is past the size limit")
            return Entries.FromString(self._decompressor.decompress(data, allow_extra_data=False)).entries[:]
        except (zstandard.ZstdError, DecodeError, TypeError) as error:
            raise DamagedError("is in a row that has been altered") from error

    def _segment(self, run: list[Link], size: int) -> Segment:
        first, last = run[0].record, run[-1]
        data = self.pack([link.entry for link in run])
        return Segment(first.trace_id, first.seq, last.seq, first.prev, last.hash, size, data)
