"""Reads a trace while checking its chain, and holds it to the heads that it is known to have had."""

from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

from pramana_proto.chain import ChainReader
from pramana_proto.checkpoint import Leaf
from pramana_proto.errors import DamagedError
from pramana_proto.v1.record_pb2 import Entry, Record


class ContradictionError(DamagedError):
    """The chain holds together, but it is not the one that was seen before."""


class Checked(NamedTuple):
    data: bytes  # the serialised entry
    entry: Entry
    record: Record
    payload: bytes | None
    hash: bytes

    @property
    def withheld(self) -> bool:
        return self.payload is None and bool(self.record.digest)


def checked(
    trace_id: str, entries: Iterable[bytes], known: Iterable[Leaf] = (), witness: str = "a checkpoint"
) -> Iterator[Checked]:
    chain = ChainReader(trace_id)
    expected = sorted(known, reverse=True)
    try:
        for data, entry, record, payload in chain.read(entries):
            while expected and expected[-1].records == chain.count:
                if expected.pop().head != chain.head:
                    raise ContradictionError(f"records 0 to {record.seq} are not the ones in {witness}")
            yield Checked(data, entry, record, payload, chain.head)
    finally:
        if isinstance(entries, Generator):
            entries.close()  # the store's reader holds a transaction open
    if expected:
        raise ContradictionError(f"it has {chain.count} records, and had {expected[0].records} in {witness}")
