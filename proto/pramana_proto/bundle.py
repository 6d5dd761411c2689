"""The container of evidence and baseline files: a row of frames, the last of which seals all bytes before it.

It is written and read in constant memory. What a signature or a chain proves is for `pramana_proto.verify` to say.
"""

import struct
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import IntEnum, StrEnum
from hashlib import sha256
from typing import IO, Any, NamedTuple

import zstandard

from pramana_proto.documents import compact, field, load
from pramana_proto.errors import DamagedError, FormatTooNewError
from pramana_proto.limits import MAX_ENTRY, MIB

MAGIC = b"\x89PRAMANA\r\n\x1a\n"
VERSION = 1
BLOCK_SIZE = MIB  # a block is closed once it is this full
MAX_BLOCK = MAX_ENTRY + 2 * BLOCK_SIZE  # compressed or not
MAX_LABEL = MIB  # for the frames that are not blocks
_FRAME, _LENGTH = struct.Struct(">BI"), struct.Struct(">I")


class Artifact(StrEnum):
    RUN = "run"
    COMPARISON = "comparison"
    BASELINE = "baseline"


class Part(IntEnum):
    HEAD = ord("H")
    CHECKPOINT = ord("K")  # for the traces that follow it
    TRACE = ord("T")
    ENTRIES = ord("E")  # a block of the entries of the trace before it
    DOCUMENTS = ord("D")  # a block of JSON documents
    SIGNATURE = ord("S")
    DIGEST = ord("U")  # the seal of an unsigned file


BLOCKS = (Part.ENTRIES, Part.DOCUMENTS)
SEALS = (Part.SIGNATURE, Part.DIGEST)
_PARTS = {part.value: part for part in Part}


class Frame(NamedTuple):
    part: Part
    body: bytes
    offset: int


class _Local(threading.local):
    def __init__(self) -> None:
        self.decompressor = zstandard.ZstdDecompressor()  # making one costs more than a small block does


_local = _Local()


class BundleWriter:
    def __init__(self, file: IO[bytes], artifact: Artifact, **about: Any) -> None:
        self._file, self._digest = file, sha256(MAGIC)
        self._compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
        file.write(MAGIC)
        self.label(Part.HEAD, {"version": VERSION, "artifact": artifact, **about})

    def trace(self, trace_id: str, entries: Iterable[bytes], first: int = 0, prev: bytes = b"", **about: Any) -> None:
        """Add serialised entries, from record `first`, which follows the hash `prev`."""
        self.label(Part.TRACE, {"trace_id": trace_id, "first": first, "prev": prev.hex(), **about})
        self.blocks(Part.ENTRIES, entries)

    def label(self, part: Part, document: dict[str, Any]) -> None:
        self._frame(part, compact(document))

    def blocks(self, part: Part, items: Iterable[bytes]) -> None:
        block = bytearray()
        for item in items:
            if len(item) > MAX_ENTRY:
                raise DamagedError(f"an item of {len(item)} bytes is past a bundle's limit of {MAX_ENTRY // MIB} MiB")
            block += _LENGTH.pack(len(item))
            block += item
            if len(block) >= BLOCK_SIZE:
                self._frame(part, self._compressor.compress(block))
                block.clear()
        if block:
            self._frame(part, self._compressor.compress(block))

    def seal(self, sign: Callable[[bytes], bytes] | None = None) -> None:
        """End the file. `sign` turns the SHA-256 of all that was written into an envelope."""
        digest = self._digest.digest()
        self._frame(*((Part.SIGNATURE, sign(digest)) if sign else (Part.DIGEST, digest)))

    def _frame(self, part: Part, body: bytes) -> None:
        for piece in (_FRAME.pack(part, len(body)), body):
            self._digest.update(piece)
            self._file.write(piece)


class BundleReader:
    """Iterating gives the frames before the seal. After that, `seal` is the seal and `digest` is what it must cover."""

    seal: Frame
    digest: bytes

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __iter__(self) -> Iterator[Frame]:
        self._file.seek(0)
        if self._file.read(len(MAGIC)) != MAGIC:
            raise DamagedError("the file does not begin as a Pramana bundle does")
        digest = sha256(MAGIC)
        for frame in read_frames(self._file, len(MAGIC)):
            part, body, offset = frame
            if part in SEALS:
                break
            if (part == Part.HEAD) != (offset == len(MAGIC)):
                raise DamagedError(f"the frame at byte {offset} is out of place")
            digest.update(_FRAME.pack(part, len(body)))
            digest.update(body)
            yield frame
        if self._file.read(1):
            raise DamagedError("there are bytes after the seal")
        self.seal, self.digest = frame, digest.digest()


def read_frames(file: IO[bytes], offset: int) -> Iterator[Frame]:
    """It is for the caller to stop at the seal."""
    file.seek(offset)
    while len(header := file.read(_FRAME.size)) == _FRAME.size:
        code, length = _FRAME.unpack(header)
        if (part := _PARTS.get(code)) is None:
            raise DamagedError(f"the frame at byte {offset} is of no known type")
        if length > (limit := MAX_BLOCK if part in BLOCKS else MAX_LABEL):
            raise DamagedError(f"the frame at byte {offset} is past the limit of {limit // MIB} MiB")
        if len(body := file.read(length)) < length:
            raise DamagedError(f"the file is cut short, inside the frame at byte {offset}")
        yield Frame(part, body, offset)
        offset += _FRAME.size + length
    raise DamagedError("the file is cut short: it ends before its seal")


def read_head(frame: Frame) -> dict[str, Any]:
    head = load(frame.body, "the bundle's head")
    if (version := field(head, "version", int)) > VERSION:
        raise FormatTooNewError(
            f"the bundle has format version {version}, and this release reads up to {VERSION}: upgrade pramana-otel"
        )
    return head


def block_size(frame: Frame) -> int:
    """The size that a block says it decompresses to."""
    with suppress(zstandard.ZstdError):
        if 0 < (size := zstandard.frame_content_size(frame.body)) <= MAX_BLOCK:
            return size
    raise DamagedError(f"the block at byte {frame.offset} declares no size within the limit of {MAX_BLOCK // MIB} MiB")


def items(frame: Frame) -> Iterator[bytes]:
    """What a block holds. Its size is checked before anything is decompressed."""
    block_size(frame)
    try:
        block = _local.decompressor.decompress(frame.body, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise DamagedError(f"the block at byte {frame.offset} has been altered") from error
    end, size, length_at = 0, len(block), _LENGTH.unpack_from
    while (start := end + 4) <= size and (end := start + length_at(block, end)[0]) <= size:
        yield block[start:end]
    if end != size:
        raise DamagedError(f"the block at byte {frame.offset} ends inside an item")
