"""A store keeps consecutive entries of a trace together, compressed as one, in rows called segments."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import zstandard
from google.protobuf.message import DecodeError

from pramana_proto.chain import parse, record_hash
from pramana_proto.errors import DamagedError
from pramana_proto.limits import MAX_ENTRY, MIB
from pramana_proto.v1.record_pb2 import Entries, Record

SEGMENT_SIZE = MIB


class Link(NamedTuple):
    """A serialised entry, with what a store reads from it."""

    entry: bytes
    record: Record
    hash: bytes

    @classmethod
    def of(cls, entry: bytes) -> "Link":
        parsed, record = parse(entry)
        return cls(entry, record, record_hash(parsed.record))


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
        self._compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
        self._decompressor = zstandard.ZstdDecompressor()

    def segments(self, links: Iterable[Link]) -> Iterator[Segment]:
        """Cut one trace's links, given in order, wherever one does not follow from the one before."""
        run: list[Link] = []
        size, seq, head = 0, 0, b""
        for link in links:
            record = link.record
            if run and (size >= SEGMENT_SIZE or record.seq != seq or record.prev != head):
                yield self._segment(run, size)
                run, size = [], 0
            run.append(link)
            size, seq, head = size + len(link.entry), record.seq + 1, link.hash
        if run:
            yield self._segment(run, size)

    def pack(self, entries: Iterable[bytes]) -> bytes:
        return self._compressor.compress(Entries(entries=entries).SerializeToString())

    def unpack(self, data: bytes) -> list[bytes]:
        try:
            if not 0 <= zstandard.frame_content_size(data) <= MAX_ENTRY + 2 * SEGMENT_SIZE:
                raise DamagedError("is in a row that is past the size limit")
            return list(Entries.FromString(self._decompressor.decompress(data, allow_extra_data=False)).entries)
        except (zstandard.ZstdError, DecodeError, TypeError) as error:
            raise DamagedError("is in a row that has been altered") from error

    def _segment(self, run: list[Link], size: int) -> Segment:
        first, last = run[0].record, run[-1]
        data = self.pack([link.entry for link in run])
        return Segment(first.trace_id, first.seq, last.record.seq, first.prev, last.hash, size, data)
