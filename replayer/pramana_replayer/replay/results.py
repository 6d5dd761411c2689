"""The verdicts of a corpus. They are kept in a temporary file, so that memory does not grow with it."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Self

import orjson

from pramana_replayer.replay.verdicts import Replayed, Verdict

INTERRUPTED = 130  # as a shell reports Ctrl-C
_MOST_CAUSES = 1000


def cause(replayed: Replayed) -> str:
    """The first thing that went wrong, without what is particular to the trace."""
    if not replayed.divergences:
        return re.sub(r"\d+", "N", next(iter(replayed.drifts), ""))
    first = replayed.divergences[0]
    what = re.sub(r"\[\d+\]", "[]", first.path) or re.sub(r"\b[0-9a-f]{32}\b|(?<= and )\d+", "…", first.reason)
    return ": ".join(filter(None, (", ".join(filter(None, (first.site, first.decision))), what)))


class Results:
    """Iterating gives those that were finished, in the corpus's order."""

    def __init__(self, selected: int, *, strict: bool = False) -> None:
        self.selected, self.strict = selected, strict
        self.counts = Counter(dict.fromkeys(Verdict, 0))
        self.causes: Counter[str] = Counter()  # of the traces that fail
        self.unchecked: Counter[str] = Counter()  # traces, by what could not be compared in them
        self._codes: set[int] = set()
        self._offsets = array("q", [-1]) * selected
        self._file = TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[Replayed]:
        for offset in self._offsets:
            if offset >= 0:
                self._file.seek(offset)
                yield Replayed.from_json(orjson.loads(self._file.readline()))

    def add(self, place: int, replayed: Replayed) -> None:
        self._offsets[place] = self._file.seek(0, 2)
        self._file.write(orjson.dumps(replayed, option=orjson.OPT_APPEND_NEWLINE))
        self.counts[replayed.verdict] += 1
        self.unchecked.update(
            n for n in replayed.unchecked if n in self.unchecked or len(self.unchecked) < _MOST_CAUSES
        )
        self._codes.add(replayed.exit_code(strict=self.strict))
        if self.fails(replayed) and (cause(replayed) in self.causes or len(self.causes) < _MOST_CAUSES):
            self.causes[cause(replayed)] += 1

    def fails(self, replayed: Replayed) -> bool:
        return replayed.exit_code(strict=self.strict) != 0

    @property
    def not_run(self) -> int:
        return self.selected - self.counts.total()

    @property
    def exit_code(self) -> int:
        return INTERRUPTED if self.not_run else 1 if 1 in self._codes else max(self._codes, default=0)
