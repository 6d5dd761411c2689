"""A comparison as a comment for a pull request. Recorded text stands only in code, where it cannot link or mention."""

from collections.abc import Iterator

from pramana_cli.reports.comparison_outline import facts, headline, sections
from pramana_cli.reports.markup import COMMENT_ROOM, code, fenced
from pramana_replayer.compare.comparison import Comparison


def pieces(comparison: Comparison) -> Iterator[str]:
    head = f"## Pramana: {headline(comparison.totals)}\n\n"
    head += "".join(f"- **{name}**: {code(text)}\n" for name, text in facts(comparison))
    yield head
    room, left_out = COMMENT_ROOM - len(head), 0
    for section in sections(comparison):
        title = f"{code(section.subject)} {section.rest}" if section.subject else section.rest
        piece = f"\n### {title}\n\n{fenced(section.lines)}"
        if len(piece) > room - 15_000 * (section.tone != "trouble"):  # what went uncompared always has its place
            left_out += 1
        else:
            room -= len(piece)
            yield piece
    if left_out:
        yield f"\n{left_out} more did not fit here: see the JSON or HTML report.\n"
