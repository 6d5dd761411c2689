"""A comparison as a comment for a pull request. Recorded text stands only in code, where it cannot link or mention."""

import re
from collections.abc import Iterator

from pramana_cli.reports.comparison_outline import facts, headline, sections
from pramana_replayer.compare.comparison import Comparison

_ROOM = 60_000  # characters; GitHub refuses a comment of more than 65,536


def pieces(comparison: Comparison) -> Iterator[str]:
    head = f"## Pramana: {headline(comparison.totals)}\n\n"
    head += "".join(f"- **{name}**: {_code(text)}\n" for name, text in facts(comparison))
    yield head
    room, left_out = _ROOM - len(head), 0
    for section in sections(comparison):
        body = "\n".join(section.lines)
        fence = _backticks(body, 3)
        title = f"{_code(section.subject)} {section.rest}" if section.subject else section.rest
        piece = f"\n### {title}\n\n{fence}text\n{body}\n{fence}\n"
        if len(piece) > room - 15_000 * (section.tone != "trouble"):  # what went uncompared always has its place
            left_out += 1
        else:
            room -= len(piece)
            yield piece
    if left_out:
        yield f"\n{left_out} more did not fit here: see the JSON or HTML report.\n"


def _code(text: str) -> str:
    ticks = _backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
