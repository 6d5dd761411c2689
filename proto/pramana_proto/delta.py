"""A payload as a delta of an earlier one, so that a conversation's size grows linearly. Only an encoding."""

from collections.abc import Hashable, Sequence
from typing import Literal

from pramana_proto.errors import DamagedError
from pramana_proto.framing import BYTES, VARINT, Prefixes, key, packed
from pramana_proto.limits import MAX_PAYLOAD, MIB
from pramana_proto.v1.record_pb2 import Entry, Record
from pramana_proto.words import NESTED_RUN, Event, Kind

SLOTS = 16
SLOT_SIZE = 4 * MIB  # for every slot but the first, which bounds a reader's memory
MAX_COPIES = 1024
_WORTH_KEEPING = 512
_WORTH_COMPARING = 1024
_ANCHOR = 192
_WINDOW = 512  # once bisecting has come down to this, the difference of two integers shows the byte
_SEARCHES = 24
_RECORD, _SALT = Prefixes(Entry.RECORD_FIELD_NUMBER), Prefixes(Entry.SALT_FIELD_NUMBER)
_DATA, _COPIES = Prefixes(Entry.DATA_FIELD_NUMBER), key(Entry.COPIES_FIELD_NUMBER, BYTES)
_BASE, _SLOT = key(Entry.BASE_FIELD_NUMBER), key(Entry.SLOT_FIELD_NUMBER)

Line = tuple[Hashable, Hashable]  # payloads that are likely to resemble each other: a family, and one member of it


def line_of(record: Record) -> Line | None:
    """None for a payload that stands alone."""
    # A nested run's arguments and result do, so that they can be erased along with its own trace.
    # A model's reply does too: what it shares with the one before is scattered, and is left to compression.
    if (record.link or record.kind == Kind.MODEL) if record.event == Event.END else record.detail == NESTED_RUN:
        return None
    return (record.event, record.name), (record.lane, record.function)


class DeltaWriter:
    """Chooses the base and slot for each payload of one trace."""

    def __init__(self) -> None:
        # A slot, its payload, and how long an end that shared with its base. The least recently used is first.
        self._kept: dict[Hashable, tuple[int, bytes, int]] = {}
        self._latest: dict[Hashable, Hashable] = {}

    def entry(self, record: bytes, salt: bytes, payload: bytes, line: Line | None) -> bytes:
        """A serialised entry, encoded against the last payload of this member of the family, or else of the family."""
        encoding = b""
        if line and len(payload) >= _WORTH_KEEPING:
            payload, encoding = self._encode(payload, line)
        return b"".join((_RECORD[len(record)], record, _SALT[len(salt)], salt, _DATA[len(payload)], payload, encoding))

    def _encode(self, payload: bytes, line: Line) -> tuple[bytes, bytes]:
        name: Hashable = "large" if len(payload) > SLOT_SIZE else line
        if own := self._kept.pop(name, None):
            slot = base = own[0]
            _, old, tail = own
        else:
            base, old, tail = self._kept.get(self._latest.get(line[0]), (0, b"", 0))
            slot = 1 if name == "large" else self._free_slot()
            if len(self._latest) > 4 * SLOTS:
                self._latest.clear()
        self._latest[line[0]] = name
        data, copies = difference(old, payload, tail) if old and len(payload) >= _WORTH_COMPARING else (payload, [])
        self._kept[name] = slot, payload, copies[-1] if copies else 0
        if not copies:
            return data, _SLOT + VARINT[slot]
        return data, b"".join((_BASE, VARINT[base], _SLOT, VARINT[slot], _COPIES, packed(copies)))

    def _free_slot(self) -> int:
        small = [name for name in self._kept if name != "large"]
        return len(small) + 2 if len(small) < SLOTS - 1 else self._kept.pop(small[0])[0]


def difference(old: bytes, new: bytes, tail: int = 0) -> tuple[bytes, list[int]]:
    """The bytes of `new` that are not copied from `old`, and the triples that say what to copy.

    A conversation grows at the same distance from its end each time. `tail` is a guess at that distance.
    """
    head, added = len(old) - tail, len(new) - len(old)
    if head >= 0 and added >= 0 and new.endswith(old[head:]) and new.startswith(memoryview(old)[:head]):
        return new[head : head + added], [0, 0, head, added, head, tail]
    view = memoryview(new)
    shorter = min(len(old), len(new))
    head = _shared(old, 0, view, 0, shorter)
    tail = _shared_before(old, len(old), view, len(new), shorter - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    matches = [(0, 0, head)]
    # A time in the system prompt or a sliding window leaves the bulk in the middle: look for it there.
    done, at, stride = head, head, _ANCHOR
    for _ in range(_SEARCHES):
        if min(new_end - at, old_end - head) < _WORTH_KEEPING:
            break
        if (found := old.find(new[at : at + _ANCHOR], head, old_end)) < 0:
            at, stride = at + stride, stride * 2
            continue
        length = _shared(old, found, view, at, min(old_end - found, new_end - at))
        back = _shared_before(old, found, view, at, min(found, at - done))
        matches.append((at - back, found - back, length + back))
        done = at = at + length
        stride = _ANCHOR
    matches.append((new_end, old_end, tail))

    copies: list[int] = []
    literals, done = [], 0
    for start, source, length in matches:
        if length >= 16:
            literals.append(view[done:start])
            copies += (start - done, source, length)
            done = start + length
    literals.append(view[done:])
    return b"".join(literals), copies


def _shared(old: bytes, old_at: int, new: memoryview, new_at: int, most: int) -> int:
    low = 0
    while most - low > _WINDOW:
        middle = (low + most) // 2
        if old.startswith(new[new_at + low : new_at + middle], old_at + low):
            low = middle
        else:
            most = middle
    return most - _differing(old[old_at + low : old_at + most], new[new_at + low : new_at + most], "big")


def _shared_before(old: bytes, old_at: int, new: memoryview, new_at: int, most: int) -> int:
    low = 0
    while most - low > _WINDOW:
        middle = (low + most) // 2
        if old.startswith(new[new_at - middle : new_at - low], old_at - middle):
            low = middle
        else:
            most = middle
    return most - _differing(old[old_at - most : old_at - low], new[new_at - most : new_at - low], "little")


def _differing(one: bytes, other: memoryview, order: Literal["big", "little"]) -> int:
    """How many bytes are left after those that both begin (big) or end (little) with."""
    return ((int.from_bytes(one, order) ^ int.from_bytes(other, order)).bit_length() + 7) // 8


def patch(old: bytes, data: bytes, copies: Sequence[int]) -> bytes:
    """The inverse of `difference`."""
    triples = list(copies[: 3 * MAX_COPIES])
    if len(triples) != len(copies) or len(triples) % 3 or len(data) + sum(triples[2::3]) > MAX_PAYLOAD:
        raise DamagedError("has a delta that is malformed or past the payload limit")
    base, literal = memoryview(old), memoryview(data)
    parts: list[memoryview] = []
    used = 0
    for index in range(0, len(triples), 3):
        take, source, length = triples[index : index + 3]
        if used + take > len(data) or source + length > len(old):
            raise DamagedError("has a delta that copies bytes which are not there")
        parts += (literal[used : used + take], base[source : source + length])
        used += take
    parts.append(literal[used:])
    return b"".join(parts)


class DeltaReader:
    """Rebuilds the payloads of one trace, given its entries in order."""

    def __init__(self) -> None:
        self._slots: dict[int, bytes] = {}

    def payload(self, entry: Entry) -> bytes:
        payload = entry.data
        if base := entry.base:
            if base not in self._slots:
                raise DamagedError("is a delta of a payload that is not there")
            payload = patch(self._slots[base], payload, entry.copies)
        if slot := entry.slot:
            if slot > SLOTS or len(payload) > (MAX_PAYLOAD if slot == 1 else SLOT_SIZE):
                raise DamagedError("asks to be kept in a slot that cannot hold it")
            self._slots[slot] = payload
        return payload
