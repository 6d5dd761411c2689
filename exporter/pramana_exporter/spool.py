"""The spool: append-only files that hold each entry from before the agent goes on until it is delivered.

A file is `MAGIC`, then frames: the entry's length and CRC-32 (little-endian, four bytes each), then the entry.
Its writer holds a lock on it, so a file that can be locked was left by a process that has ended.
"""

import errno
import os
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import compress
from math import inf
from pathlib import Path
from time import monotonic
from typing import Self
from zlib import crc32

from pramana_exporter.settings import make_private
from pramana_proto.errors import FormatTooNewError
from pramana_proto.limits import MAX_ENTRY, MIB

MAGIC = b"pramana-spool 1\n"
SPOOL_LIMIT = 4096 * MIB  # of undelivered entries in one folder
FILE_SIZE = 4 * MIB
BATCH_SIZE = MIB  # unless more memory may be used than an agent would like
# Only `pramana flush` gives a local store what was meant for an endpoint or PostgreSQL, or the other way round.
LOCAL, REMOTE, ANY = ".local.spool", ".remote.spool", ".spool"
REFUSED = "refused"  # a folder inside the spool
_READ_SIZE = 1 << 16
_MOST_OPEN = 8
_MEASURE_INTERVAL = 0.5  # while the spool is full
_CLOSED = -1
_RESERVE = MIB  # past the limit, for the gap records that say it was reached
_FRAME = struct.Struct("<II")
_FLAGS = os.O_RDWR | os.O_APPEND | getattr(os, "O_BINARY", 0)

Deliver = Callable[[list[bytes]], object]


class SpoolFile:
    """One locked file, and how much of it is written and delivered."""

    def __init__(self, path: Path, descriptor: int, size: int) -> None:
        self.path, self.descriptor, self.size = path, descriptor, size
        self.delivered, self.made = len(MAGIC), monotonic()

    @property
    def is_delivered(self) -> bool:
        return self.delivered >= self.size

    @classmethod
    def create(cls, folder: Path, suffix: str = LOCAL) -> Self:
        make_private(folder)
        path = folder / f"{os.getpid()}-{os.urandom(6).hex()}{suffix}"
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
        except (FileNotFoundError, PermissionError):  # delivered meanwhile, or another user's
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
        size = len(data)
        try:
            written = os.write(self.descriptor, data)
            while written < size:
                written += os.write(self.descriptor, memoryview(data)[written:])
        except BaseException:  # also a signal handler's
            os.ftruncate(self.descriptor, self.size)
            raise
        self.size += size

    def deliver(self, deliver: Deliver, batch_size: int = BATCH_SIZE) -> int:
        """Hand over, in batches, what is written and not yet delivered. Returns how many entries that was."""
        count = 0
        for batch, end in self.batches(batch_size):
            if batch:
                deliver(list(batch.values()))
            self.delivered, count = end, count + len(batch)
        return count

    def batches(self, batch_size: int = BATCH_SIZE) -> Iterator[tuple[dict[int, bytes], int]]:
        """The undelivered entries by their offsets, and where each batch ends."""
        at, size = self.delivered, self.size
        if at >= size:
            return
        try:
            file = open(self.path, "rb", _READ_SIZE)  # noqa: SIM115
        except FileNotFoundError:
            if self.descriptor == _CLOSED:
                yield {}, size  # another process has delivered it
                return
            # Someone has removed the folder. The file lives on for as long as it is open.
            file = open(os.dup(self.descriptor), "rb", _READ_SIZE)  # noqa: SIM115
            file.seek(0)
        with file:
            if (magic := file.read(len(MAGIC))) != MAGIC and magic.startswith(MAGIC[:-2]):
                raise FormatTooNewError(f"{self.path} was written by a newer release: upgrade pramana-otel")
            file.seek(at)
            while at < size:
                enough = size if size - at < 1.5 * batch_size else at + batch_size  # leave no scrap
                batch, at = _read_entries(file.read, at, enough, size)
                yield batch, at
                batch.clear()  # so that the next can have its memory

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, _CLOSED
        if descriptor != _CLOSED:
            os.close(descriptor)

    def give_up(self) -> None:
        """Leave the file to others, even if a child that was forked meanwhile shares the descriptor."""
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(self.descriptor, fcntl.LOCK_UN)
        self.close()

    def remove(self) -> None:
        if sys.platform == "win32":
            self.close()
            self.path.unlink(missing_ok=True)
        else:
            self.path.unlink(missing_ok=True)
            self.close()


class Spool:
    """This process's files. The caller keeps `append` and `seal` apart with a lock."""

    def __init__(self, folder: Path, *, remote: bool = False) -> None:
        self.folder, self.suffix = folder, REMOTE if remote else LOCAL
        self.files: list[SpoolFile] = []  # oldest first
        self.writing: SpoolFile | None = None
        self.is_due = False  # a file is full, and need not wait for the next round
        self._used = 0  # by the other files of the folder
        self._room = 0  # the size to which the file can grow without a look at the limits
        self._measured = -inf

    def append(self, entry: bytes, urgent: bool = False) -> None:
        file, framed = self.writing, frame(entry)
        if file is None or file.size + len(framed) > self._room:
            file = self._make_room(len(framed), urgent)
        file.write(framed)

    def seal(self) -> None:
        """Write no more to the current file, so that it is removed once it is delivered."""
        if self.writing and len(self.files) > _MOST_OPEN:
            self.writing.close()  # a long outage must not use up the agent's descriptors
        self.writing = None

    def sync(self) -> None:
        """Put what is undelivered on the disk itself, where a power cut cannot take it."""
        for file in list(self.files):
            with suppress(OSError):  # also one that was closed during a long outage, and has had time enough
                os.fsync(file.descriptor)

    def _make_room(self, needed: int, urgent: bool) -> SpoolFile:
        if needed > MAX_ENTRY:  # no reader would get past it
            raise OSError(errno.EFBIG, f"a record is past the limit of {MAX_ENTRY // MIB} MiB")
        file = self.writing
        if file is None or file.size > FILE_SIZE:
            self.seal()
            file = self.writing = SpoolFile.create(self.folder, self.suffix)
            self.files.append(file)
            self._measured = -inf
        if monotonic() - self._measured > _MEASURE_INTERVAL:
            self._used = backlog(self.folder) + backlog(self.folder / REFUSED) - file.size
            self._measured = monotonic()
        size = file.size + needed
        self.is_due |= size > FILE_SIZE
        self._room = min(SPOOL_LIMIT - self._used, FILE_SIZE)
        if self._used + size > SPOOL_LIMIT + urgent * _RESERVE:
            raise OSError(errno.ENOSPC, f"the spool has reached its limit of {SPOOL_LIMIT // MIB} MiB")
        return file


def frame(entry: bytes) -> bytes:
    return _FRAME.pack(len(entry), crc32(entry)) + entry


def _read_entries(read: Callable[[int], bytes], at: int, enough: int, size: int) -> tuple[dict[int, bytes], int]:
    """Those whose frames begin between two offsets in a file of this size, and where the next begins."""
    entries, unpack, header = {}, _FRAME.unpack, _FRAME.size
    with suppress(struct.error):
        while at < enough:
            length, checksum = unpack(read(header))
            start = at + header
            if (at := start + length) > size or not 0 < length <= MAX_ENTRY:
                break
            # A frame that has rotted is left out, and its trace shows the hole.
            if crc32(entry := read(length)) == checksum:
                entries[start] = entry
        else:
            return entries, at
    return entries, size  # the writer was killed halfway through its last frame


def backlog(folder: Path, suffix: str = ANY) -> int:
    """The bytes that the spool holds."""
    return sum(file.size for file in _files(folder, suffix))


def deliver_left_behind(folder: Path, deliver: Deliver, suffix: str = ANY, batch_size: int = BATCH_SIZE) -> int:
    """Deliver and remove the files of processes that have ended. Returns how many entries they held."""
    count = 0
    for found in _files(folder, suffix):
        if file := SpoolFile.adopt(found.path):
            try:
                count += file.deliver(deliver, batch_size)
            except BaseException:
                file.give_up()
                raise
            file.remove()
    return count


def has_left_behind(folder: Path, suffix: str) -> bool:
    with suppress(OSError):
        for found in _files(folder, suffix):
            if file := SpoolFile.adopt(found.path):
                file.give_up()
                return True
    return False


def catch_up(folder: Path, deliver: Deliver) -> None:
    """Give a local store all that waits for it. Running processes keep their files, and deliver them again."""
    deliver_left_behind(folder, deliver, LOCAL)
    for file in _files(folder, LOCAL):
        file.deliver(deliver)


def set_aside(folder: Path, entries: list[bytes]) -> Path:
    """Keep a batch that the destination refused out of the way of later ones. Returns where."""
    with closing(SpoolFile.create(folder / REFUSED, REMOTE)) as file:
        file.write(b"".join(map(frame, entries)))
    return file.path.parent


def blank(folder: Path, take: Callable[[list[bytes]], list[bool]]) -> None:
    """Overwrite the entries that `take` has taken, also in the files of running processes. Readers skip them."""
    for file in (*_files(folder, ANY), *_files(folder / REFUSED, ANY)):
        with suppress(FileNotFoundError), open(file.path, "r+b", buffering=0) as overwriting:
            for batch, _ in file.batches():
                for offset, entry in compress(batch.items(), take(list(batch.values()))):
                    overwriting.seek(offset)
                    overwriting.write(bytes(len(entry)))


def _files(folder: Path, suffix: str) -> list[SpoolFile]:
    """As they are now, neither open nor locked."""
    files = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in sorted(os.listdir(folder)):
            if name.endswith(suffix):
                with suppress(FileNotFoundError):
                    files.append(SpoolFile(path := folder / name, _CLOSED, path.stat().st_size))
    return files


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        os.lseek(descriptor, 1 << 30, os.SEEK_SET)  # past the data, since these locks also stop readers
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
