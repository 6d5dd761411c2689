"""Evidence is written whole or not at all, and only its owner can read it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pramana_exporter.settings import private_opener
from pramana_proto.errors import UsageError

_PRECIOUS = {b"-----BEGIN": "a key", b"SQLite format 3": "a database"}


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete."""
    if path.exists():
        if not path.is_file():
            raise UsageError(f"{path} is not a regular file: give --out the name of one")
        with path.open("rb") as old:
            start = old.read(20)
        for mark, what in _PRECIOUS.items():
            if mark in start:
                raise UsageError(f"{path} is {what}, and is not overwritten: give --out another name")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{os.urandom(8).hex()}.unfinished")
    try:
        with open(unfinished, "xb", opener=private_opener) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def new_folder(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file, and this export is a folder of files: give --out another name")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
