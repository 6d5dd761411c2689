"""Where each live lane stands in the recording."""

from collections.abc import Iterable

from pramana.context import Lane
from pramana_replayer.replay.read_table import Position


class Positions:
    """A lane starts at the recorded lane of its name, and then follows the steps that it is served."""

    def __init__(self, recorded: Iterable[str]) -> None:
        self._recorded = {ancestor for lane in set(recorded) for ancestor in _lineage(lane)}
        self._siblings: dict[tuple[str, str], list[str]] = {}
        for lane in sorted(self._recorded):
            self._siblings.setdefault((f"{lane.rpartition('/')[0]}/", f"#{lane.rpartition('#')[2]}"), []).append(lane)
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._positions: dict[str, Position] = {}

    def of(self, lane: Lane) -> Position:
        return self._positions.get(lane.id) or (self.name(lane.id), 0)

    def move(self, lane: Lane, position: Position) -> None:
        self._positions[lane.id] = position

    def name(self, live: str) -> str:
        if live not in self._names:
            self._names[live] = self._find(live)
            self._taken.add(self._names[live])
        return self._names[live]

    def _find(self, live: str) -> str:
        """A lane whose function was renamed takes a free sibling's place, by its count."""
        parent, _, own = live.rpartition("/")
        if not parent:
            return live
        prefix, count = f"{self.name(parent)}/", f"#{own.rpartition('#')[2]}"
        if prefix + own in self._recorded:
            return prefix + own
        free = (lane for lane in self._siblings.get((prefix, count), ()) if lane not in self._taken)
        return next(free, prefix + own)


def _lineage(lane: str) -> Iterable[str]:
    while lane:
        yield lane
        lane = lane.rpartition("/")[0]
