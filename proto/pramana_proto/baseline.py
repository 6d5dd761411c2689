"""A baseline file: whole traces in a bundle's container, sealed with a digest and not signed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from pramana_proto.bundle import Artifact, BundleReader, BundleWriter, Part, items, read_frames, read_head
from pramana_proto.documents import field, load
from pramana_proto.errors import DamagedError


def write_baseline(file: IO[bytes], traces: Iterable[tuple[str, Iterable[bytes]]], **about: Any) -> None:
    """An unsigned file of whole traces, each given as its id and its serialised entries."""
    writer = BundleWriter(file, Artifact.BASELINE, **about)
    for trace_id, entries in traces:
        writer.trace(trace_id, entries)
    writer.seal()


def read_baseline(path: Path) -> tuple[dict[str, Any], dict[str, Callable[[], Iterator[bytes]]]]:
    """An unsigned file's head, and for each trace id a function that reads its serialised entries from the file."""
    with _naming(path), path.open("rb") as file:
        reader = BundleReader(file)
        labels = [frame for frame in reader if frame.part in (Part.HEAD, Part.TRACE)]
        if reader.seal.part == Part.SIGNATURE:
            raise DamagedError("this is signed evidence, not a baseline file: use `pramana import`")
        if reader.seal.body != reader.digest or not labels:
            raise DamagedError("the file has changed since it was written")
        head = read_head(labels[0])
        places = {field(load(frame.body, "a trace's label"), "trace_id", str): frame.offset for frame in labels[1:]}
    return head, {trace_id: partial(_entries_at, path.absolute(), offset) for trace_id, offset in places.items()}


def _entries_at(path: Path, offset: int) -> Iterator[bytes]:
    with _naming(path), path.open("rb") as file:
        frames = read_frames(file, offset)
        next(frames)
        while (frame := next(frames)).part == Part.ENTRIES:
            yield from items(frame)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except DamagedError as error:
        raise DamagedError(f"{path}: {error}") from error
