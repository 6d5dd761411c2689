"""A comparison for the terminal. The summary comes last, where it stays in view."""

from collections.abc import Iterator

import click

from pramana_cli.reports.comparison_outline import facts, headline, sections
from pramana_replayer.compare.comparison import Comparison

_COLOURS = {"finding": "red", "noise": "cyan", "trouble": "yellow"}


def lines(comparison: Comparison) -> Iterator[str]:
    for section in sections(comparison):
        yield click.style(f"{section.subject} {section.rest}".strip(), fg=_COLOURS.get(section.tone), bold=True)
        yield from (f"  {line}" for line in section.lines)
        yield ""
    totals = comparison.totals
    colour = "red" if totals.findings else "yellow" if totals.uncompared else "green"
    yield click.style(headline(totals), fg=colour, bold=True)
    yield from (f"  {name:10} {text}" for name, text in facts(comparison))
