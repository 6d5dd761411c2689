"""Files that commands write. Each replaces only its own sort; evidence is written whole or not at all, and private."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from pramana_exporter.settings import private_opener
from pramana_proto.errors import UsageError


class Sort(NamedTuple):
    name: str
    start: bytes  # a pattern for how such a file begins. No more is asked, so that a damaged one can be made again


def names_a_folder(typed: str) -> bool:
    """By its spelling alone, which a `Path` forgets."""
    return os.path.basename(typed) in ("", ".", "..")


def check_replaceable(path: Path, sort: Sort) -> None:
    """An empty file may go too, since `mktemp` makes one."""
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest != path:
        if not nearest.is_dir():
            raise UsageError(f"{path} cannot be written there: {nearest} is not a folder")
    elif not path.is_file():
        raise UsageError(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}: give a file's name")
    else:
        with path.open("rb") as old:
            start = old.read(4096)
        if start and not re.match(sort.start, start, re.DOTALL):
            raise UsageError(f"{path} exists and is no {sort.name}, so it is not overwritten: give another name")


@contextmanager
def new_file(path: Path, sort: Sort) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete."""
    check_replaceable(path, sort)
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
