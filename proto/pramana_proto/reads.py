"""The payload of a `reads` record: clock, random and input decisions, many to a span."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson
from msgspec import Struct

from pramana_proto.errors import DamagedError


class Site(Struct, frozen=True, eq=False):
    """Where application code made a call."""

    module: str = ""
    function: str = ""
    file: str = ""
    line: int = 0
    text: int = 0  # a checksum of the source line, if there is one; it only tells apart reads in one function

    @property
    def identity(self) -> tuple[str, str]:
        return self.module, self.function

    def __str__(self) -> str:
        if not self.function:
            return "an unknown place"
        if not self.file:
            return f"{self.module}.{self.function}()"
        where = f"{self.file.replace(chr(92), '/').rpartition('/')[2]}:{self.line}"
        return where if self.function == "<module>" else f"{where} in {self.function}()"


class Read(NamedTuple):
    kind: str
    name: str  # the function read, with the arguments that shape its result
    site: Site
    lane: str
    epoch: int  # how many steps the lane had started
    value: Any  # a value tree
    mark: int  # its place in the run's order, for the outcome of a wait; otherwise 0


def pack(reads: Iterable[tuple[str, str, Site, str, int, Any, int]]) -> bytes:
    sources: dict[tuple[str, str, Site, str], int] = {}
    rows = [
        (sources.setdefault((kind, name, site, lane), len(sources)), epoch, value, mark)
        for kind, name, site, lane, epoch, value, mark in reads
    ]
    described = [(kind, name, lane, s.module, s.function, s.file, s.line, s.text) for kind, name, s, lane in sources]
    return orjson.dumps({"sources": described, "reads": rows})


def unpack(payload: bytes) -> list[Read]:
    try:
        batch = orjson.loads(payload)
        sources = [(kind, name, Site(*site), lane) for kind, name, lane, *site in batch["sources"]]
        return [Read._make((*sources[index], *rest)) for index, *rest in batch["reads"]]
    except (ValueError, TypeError, LookupError) as error:
        raise DamagedError("a payload is not a batch of reads") from error


def verbatim(value: bytes) -> Any:
    """A value tree that is already JSON, for `pack`."""
    return orjson.Fragment(value)
