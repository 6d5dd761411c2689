"""Merkle trees and their proofs, as in RFC 9162 section 2.1."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

_HASH_SIZE = 32


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def _node(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Tree:
    """A growing tree. It gives the root and the proofs of any size that it has had."""

    def __init__(self, leaves: Iterable[bytes] = ()) -> None:
        self.size = 0
        self._levels = [bytearray() for _ in range(64)]  # the hashes of the full subtrees of each height
        for leaf in leaves:
            self.append(leaf)

    def append(self, leaf: bytes) -> None:
        self.size += 1
        self._levels[0] += leaf_hash(leaf)
        height = 0
        while not self.size >> height & 1:
            pair = self._levels[height][-2 * _HASH_SIZE :]
            height += 1
            self._levels[height] += _node(bytes(pair[:_HASH_SIZE]), bytes(pair[_HASH_SIZE:]))

    def root(self, size: int | None = None) -> bytes:
        size = self.size if size is None else size
        return self._hash(0, size) if size else sha256().digest()

    def inclusion(self, index: int, size: int) -> list[bytes]:
        path, low, high = [], 0, size
        while high - low > 1:
            middle = _split(low, high)
            path.append(self._hash(middle, high) if index < middle else self._hash(low, middle))
            low, high = (low, middle) if index < middle else (middle, high)
        return path[::-1]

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
        middle = _split(low, high)
        return _node(self._hash(low, middle), self._hash(middle, high))


def _split(low: int, high: int) -> int:
    return low + (1 << (high - low - 1).bit_length() - 1)


def is_included(leaf: bytes, index: int, size: int, path: Sequence[bytes], root: bytes) -> bool:
    """Whether `path` leads from the hash of leaf number `index` to the root of a tree of `size` leaves."""
    roots = _climb(leaf, index, size - 1, path) if 0 <= index < size else None
    return roots is not None and roots[1] == root


def is_consistent(earlier: int, earlier_root: bytes, size: int, root: bytes, path: Sequence[bytes]) -> bool:
    """Whether `path` shows that a tree of `size` leaves begins with the `earlier` leaves of another."""
    if earlier == size != 0:
        return not path and earlier_root == root
    if not (0 < earlier < size and path):
        return False
    first, *rest = [earlier_root, *path] if earlier.bit_count() == 1 else path
    height = (earlier & -earlier).bit_length() - 1
    return _climb(first, earlier - 1 >> height, size - 1 >> height, rest) == (earlier_root, root)


def _climb(node: bytes, place: int, last: int, path: Sequence[bytes]) -> tuple[bytes, bytes] | None:
    """The roots of the tree that ends with this node and of the whole tree, if the path has the right shape."""
    if any(len(step) != _HASH_SIZE for step in (node, *path)):
        return None
    before = whole = node
    for sibling in path:
        if last == 0:
            return None
        if place & 1 or place == last:
            before, whole = _node(sibling, before), _node(sibling, whole)
            while place and not place & 1:
                place, last = place >> 1, last >> 1
        else:
            whole = _node(whole, sibling)
        place, last = place >> 1, last >> 1
    return (before, whole) if last == 0 else None
