"""Merkle trees and their proofs, as in RFC 9162 section 2.1."""

from collections.abc import Iterable, Sequence
from functools import reduce
from hashlib import sha256
from itertools import pairwise

_HASH_SIZE = 32
_PAIR = 2 * _HASH_SIZE
_LEAF, _NODE = b"\x00", b"\x01"


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(_LEAF + leaf).digest()


def _node(left: bytes, right: bytes) -> bytes:
    return sha256(_NODE + left + right).digest()


class Tree:
    """A growing tree. It gives the root and the proofs of any size that it has had."""

    def __init__(self, leaves: Iterable[bytes] = ()) -> None:
        self.size = 0
        self._levels = [bytearray() for _ in range(64)]  # the hashes of the full subtrees of each height
        self._edges: dict[tuple[int, int], bytes] = {}  # of the others, which lie along a tree's right edge
        self.extend(leaves)

    def extend(self, leaves: Iterable[bytes]) -> None:
        for leaf in leaves:
            self._levels[0] += leaf_hash(leaf)
        self.size = len(self._levels[0]) // _HASH_SIZE
        for below, level in pairwise(self._levels[: self.size.bit_length()]):
            for end in range(2 * len(level) + _PAIR, len(below) + 1, _PAIR):
                level += sha256(_NODE + below[end - _PAIR : end]).digest()

    def root(self, size: int | None = None) -> bytes:
        size = self.size if size is None else size
        return self._hash(0, size) if size else sha256().digest()

    def inclusion(self, index: int, size: int) -> list[bytes]:
        path = []
        for height in range((size - 1).bit_length()):
            low = (index >> height ^ 1) << height  # where the sibling at this height begins
            if low + (1 << height) <= size:
                start = (low >> height) * _HASH_SIZE
                path.append(bytes(self._levels[height][start : start + _HASH_SIZE]))
            elif low < size:
                path.append(self._hash(low, size))
        return path

    def consistency(self, earlier: int, size: int) -> list[bytes]:
        path, low, high = [], 0, size
        while 0 < earlier < high:
            middle = _split(low, high)
            path.append(self._hash(middle, high) if earlier <= middle else self._hash(low, middle))
            low, high = (low, middle) if earlier <= middle else (middle, high)
        if low:
            path.append(self._hash(low, high))
        return path[::-1]

    def _hash(self, low: int, high: int) -> bytes:
        if (width := high - low).bit_count() == 1:
            start = low // width * _HASH_SIZE
            return bytes(self._levels[width.bit_length() - 1][start : start + _HASH_SIZE])
        if (low, high) not in self._edges:
            middle = _split(low, high)
            self._edges[low, high] = _node(self._hash(low, middle), self._hash(middle, high))
        return self._edges[low, high]


def _split(low: int, high: int) -> int:
    return low + (1 << (high - low - 1).bit_length() - 1)


def is_included(leaf: bytes, index: int, size: int, path: Sequence[bytes], root: bytes) -> bool:
    """Whether `path` leads from the hash of leaf number `index` to the root of a tree of `size` leaves."""
    return 0 <= index < size and _climb(leaf, index, size - 1, path)[0] == root


def is_consistent(earlier: int, earlier_root: bytes, size: int, root: bytes, path: Sequence[bytes]) -> bool:
    """Whether `path` shows that a tree of `size` leaves begins with the `earlier` leaves of another."""
    if earlier == size != 0:
        return not path and earlier_root == root
    if not (0 < earlier < size and path):
        return False
    first, *rest = [earlier_root, *path] if earlier.bit_count() == 1 else path
    height = (earlier & -earlier).bit_length() - 1
    whole, left = _climb(first, earlier - 1 >> height, size - 1 >> height, rest)
    return whole == root and reduce(lambda before, sibling: _node(sibling, before), left, first) == earlier_root


def _climb(node: bytes, place: int, last: int, path: Sequence[bytes]) -> tuple[bytes | None, list[bytes]]:
    """The root, if the path has the right shape, and those of its hashes that lie to the left of the node."""
    left: list[bytes] = []
    if {len(node), *map(len, path)} != {_HASH_SIZE}:
        return None, left
    for sibling in path:
        if last == 0:
            return None, left
        if place & 1 or place == last:
            left.append(sibling)
            node = _node(sibling, node)
            while place and not place & 1:
                place, last = place >> 1, last >> 1
        else:
            node = _node(node, sibling)
        place, last = place >> 1, last >> 1
    return node if last == 0 else None, left
