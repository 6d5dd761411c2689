"""What a process reads before its runs: module constants such as `TODAY = date.today()`, which every run may use."""

from typing import Any

from pramana_proto.reads import Site
from pramana_proto.words import IMPORT_LANE

MOST_IMPORT_READS = 10_000
_MOST_EARLY_READS = 200

Row = tuple[str, str, Site, str, int, Any, int]


class Prologue:
    """Reads made on import, and the first of the script itself, which a replay with `--entry` imports."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.overflowed = False
        self.early_reads_left = _MOST_EARLY_READS  # none once another run has begun

    def remember(self, kind: str, name: str, site: Site, tree: Any, *, imported: bool) -> None:
        self.early_reads_left = max(self.early_reads_left - (not imported), 0)
        if len(self.rows) < MOST_IMPORT_READS:
            self.rows.append((kind, name, site, IMPORT_LANE, 0, tree, 0))
        else:
            self.overflowed = True
