"""The spool: append-only files that hold each entry from before the agent goes on until it is delivered.

A file is `MAGIC`, then frames: the entry's length and CRC-32 (little-endian, four bytes each), then the entry.
Its writer holds a lock on it, so a file that can be locked was left by a process that has ended.
"""

import errno
import os
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self
from zlib import crc32

from pramana_exporter.settings import make_private
from pramana_proto.errors import FormatTooNewError
from pramana_proto.limits import MAX_ENTRY, MIB

MAGIC = b"pramana-spool 1\n"
SPOOL_LIMIT = 4096 * MIB  # of undelivered entries in one folder
FILE_SIZE = 8 * MIB
BATCH_SIZE = MIB
_RESERVE = MIB  # past the limit, for the gap records that say it was reached
_FRAME = struct.Struct("<II")
_FLAGS = os.O_RDWR | os.O_APPEND | getattr(os, "O_BINARY", 0)

Deliver = Callable[[list[bytes]], object]


class SpoolFile:
    """One locked file, and how much of it is written and delivered."""

    def __init__(self, path: Path, descriptor: int, size: int) -> None:
        self.path, self.descriptor, self.size = path, descriptor, size
        self.delivered = len(MAGIC)

    @classmethod
    def create(cls, folder: Path) -> Self:
        make_private(folder)
        path = folder / f"{os.getpid()}-{os.urandom(6).hex()}.spool"
        file = cls(path, os.open(path, _FLAGS | os.O_CREAT | os.O_EXCL, 0o600), 0)
        try:
            # Locked while still empty: `adopt` leaves empty files alone.
            _lock(file.descriptor)
            file.write(MAGIC)
        except OSError:
            file.remove()
            raise
        return file

    @classmethod
    def adopt(cls, path: Path) -> Self | None:
        """Take over a file whose writer has ended."""
        try:
            descriptor = os.open(path, _FLAGS)
        except FileNotFoundError:
            return None
        try:
            if os.fstat(descriptor).st_size:
                _lock(descriptor)
                if (status := os.fstat(descriptor)).st_nlink:
                    return cls(path, descriptor, status.st_size)
        except (BlockingIOError, PermissionError):
            pass
        os.close(descriptor)
        return None

    def write(self, data: bytes) -> None:
        """All of `data` or none of it."""
        try:
            written = os.write(self.descriptor, data)
            while written < len(data):
                written += os.write(self.descriptor, memoryview(data)[written:])
        except OSError:
            os.ftruncate(self.descriptor, self.size)
            raise
        self.size += len(data)

    def deliver(self, deliver: Deliver) -> int:
        """Hand over, in batches, what is written and not yet delivered. Returns how many entries that was."""
        count = 0
        for batch, end in self.batches():
            deliver(batch)
            self.delivered, count = end, count + len(batch)
        return count

    def batches(self) -> Iterator[tuple[list[bytes], int]]:
        at, size = self.delivered, self.size
        if at >= size:
            return
        with open(self.path, "rb") as file:
            if (magic := file.read(len(MAGIC))) != MAGIC and magic.startswith(MAGIC[:-2]):
                raise FormatTooNewError(f"{self.path} was written by a newer release: upgrade pramana-otel")
            file.seek(at)
            batch, start = [], at
            while at + _FRAME.size <= size:
                length, checksum = _FRAME.unpack(file.read(_FRAME.size))
                at += _FRAME.size + length
                if at > size or not 0 < length <= MAX_ENTRY:
                    break  # the writer was killed halfway through its last frame
                # A frame that has rotted is left out, and its trace shows the hole.
                if crc32(entry := file.read(length)) == checksum:
                    batch.append(entry)
                if at - start >= BATCH_SIZE:
                    yield batch, at
                    batch, start = [], at
            yield batch, size

    def close(self) -> None:
        os.close(self.descriptor)

    def remove(self) -> None:
        if sys.platform == "win32":
            self.close()
            self.path.unlink(missing_ok=True)
        else:
            self.path.unlink(missing_ok=True)
            self.close()


class Spool:
    """This process's files. The caller keeps `append` and `seal` apart with a lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: list[SpoolFile] = []  # oldest first
        self.writing: SpoolFile | None = None
        self._used = 0  # by the other files of the folder

    def append(self, entry: bytes, *, urgent: bool = False) -> None:
        file = self.writing
        if file is None or file.size > FILE_SIZE or self._used + file.size > SPOOL_LIMIT:
            file = self._next_file()
        if self._used + file.size + len(entry) > SPOOL_LIMIT + urgent * _RESERVE:
            raise OSError(errno.ENOSPC, f"the spool has reached its limit of {SPOOL_LIMIT // MIB} MiB")
        file.write(frame(entry))

    def seal(self) -> None:
        """Write no more to the current file, so that it is removed once it is delivered."""
        self.writing = None

    def _next_file(self) -> SpoolFile:
        if self.writing is None or self.writing.size > FILE_SIZE:
            self.writing = SpoolFile.create(self.folder)
            self.files.append(self.writing)
        self._used = backlog(self.folder) - self.writing.size
        return self.writing


def frame(entry: bytes) -> bytes:
    return _FRAME.pack(len(entry), crc32(entry)) + entry


def backlog(folder: Path) -> int:
    """The bytes that the spool holds."""
    total = 0
    for path in folder.glob("*.spool"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            continue
    return total


def deliver_left_behind(folder: Path, deliver: Deliver) -> int:
    """Deliver and remove the files of processes that have ended. Returns how many entries they held."""
    count = 0
    for path in sorted(folder.glob("*.spool")):
        if file := SpoolFile.adopt(path):
            try:
                count += file.deliver(deliver)
            except BaseException:
                file.close()
                raise
            file.remove()
    return count


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        os.lseek(descriptor, 1 << 30, os.SEEK_SET)  # past the data, since these locks also stop readers
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
