"""An old and a new value, side by side, with what differs marked."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

_WORD = re.compile(r"\w+|\s+|.")
_MOST_WORDS = 600  # aligning is quadratic, so a longer stretch that differs is marked whole
_CONTEXT = 400  # characters that are kept at each end of a long stretch

Marked = list[tuple[str, bool]]  # pieces of text, and whether each differs


@dataclass(frozen=True, slots=True)
class Sides:
    old: Marked
    new: Marked


def marked(old: str, new: str) -> Sides:
    before, after = _WORD.findall(old), _WORD.findall(new)
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    middles = before[head : len(before) - tail], after[head : len(after) - tail]
    blocks = [(0, 0, head), (len(before) - tail, len(after) - tail, tail)]
    if max(map(len, middles)) <= _MOST_WORDS:
        found = SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks()
        # A shared space alone would only chop a changed phrase into words.
        blocks += [(head + a, head + b, size) for a, b, size in found if "".join(middles[0][a : a + size]).strip()]
    return Sides(
        _pieces(before, [(at, size) for at, _, size in blocks]), _pieces(after, [(at, size) for _, at, size in blocks])
    )


def _shared(before: list[str], after: list[str]) -> int:
    pairs = enumerate(zip(before, after, strict=False))
    return next((at for at, (old, new) in pairs if old != new), min(len(before), len(after)))


def _pieces(words: list[str], shared: list[tuple[int, int]]) -> Marked:
    differs = [True] * len(words)
    for at, size in shared:
        differs[at : at + size] = [False] * size
    runs = groupby(zip(words, differs, strict=True), key=lambda pair: pair[1])
    return [(_shortened("".join(word for word, _ in run), changed), changed) for changed, run in runs]


def _shortened(text: str, changed: bool) -> str:
    kept = _CONTEXT * (10 if changed else 1)
    if len(text) <= 3 * kept:
        return text
    return f"{text[:kept]} [… {len(text) - 2 * kept:,} characters …] {text[-kept:]}"
