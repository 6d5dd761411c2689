"""The table of traces."""

from collections.abc import Iterable, Iterator

from pramana_cli.views.terminal.screen import STATUS_COLOURS, Screen
from pramana_cli.views.wording import moment
from pramana_exporter.store import Summary

_ALL_COLUMNS = 76  # a narrower terminal has no room for the name after the time and the counts


def list_lines(found: Iterable[Summary], screen: Screen) -> Iterator[str]:
    wide = screen.drawing_width >= _ALL_COLUMNS
    titles = f"{'STARTED':19}  {'STATUS':10}  STEPS   TOKENS" if wide else f"{'STATUS':10}"
    yield screen.line((f"{'ID':12}  {titles}  NAME", "bold"))
    for summary in found:
        counts = f"  {summary.steps:5}  {summary.input_tokens + summary.output_tokens:7}"
        yield screen.line(
            f"{summary.id[:12]}  " + f"{moment(summary.started)}  " * wide,
            (f"{summary.status:10}", STATUS_COLOURS.get(summary.status, "")),
            f"{counts * wide}  {summary.name}" + " (erased)" * bool(summary.erased),
        )
