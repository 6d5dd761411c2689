"""The clock, random and input reads of a comparison, which come from the recording."""

import copy
import re
from collections import defaultdict
from typing import Any

from pramana.context import Lane
from pramana.seam import Source
from pramana_proto.reads import Site
from pramana_proto.trace import Trace
from pramana_replayer.replay.positions import Positions
from pramana_replayer.replay.read_table import ReadTable, decoded

_COUNT = re.compile(r"#\d+")
_MOST_SIBLINGS = 200


class Reads:
    """By lane and site. Unlike a replay, this cannot count on the steps between them."""

    def __init__(self, trace: Trace) -> None:
        flat = copy.copy(trace)
        flat.reads = [read._replace(epoch=0) for read in trace.reads]
        self._table = ReadTable(flat, lambda _: None)
        lanes = dict.fromkeys(read.lane for read in trace.reads if read.site.file)
        self._positions = Positions([*(read.lane for read in trace.reads), *(step.start.lane for step in trace.steps)])
        self._siblings: dict[str, list[str]] = defaultdict(list)
        for lane in lanes:
            self._siblings[_COUNT.sub("", lane)].append(lane)

    def value(self, source: Source, name: str, lane: Lane, site: Site, args: tuple[Any, ...]) -> Any:
        own = self._positions.name(lane.id)
        # Where a framework makes a lane for each turn, their counts shift with the number of turns.
        siblings = self._siblings.get(_COUNT.sub("", own), [])[:_MOST_SIBLINGS] if site.file and not lane.direct else []
        for recorded in (own, *siblings) if siblings else ():
            if read := self._table.take(name, (recorded, 0), site):
                return decoded(source, read)
        return self._table.value(source, name, (own, 0), site, args)
