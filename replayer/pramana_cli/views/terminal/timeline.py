"""A row of bars for each lane."""

from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len

from pramana_cli.views.family import Family
from pramana_cli.views.terminal.screen import COLOURS, Piece, Screen, fit
from pramana_cli.views.timeline import Bar, timeline
from pramana_cli.views.wording import duration

# Each kind has a mark of its own, so that colour is never needed.
_MARKS = {"model": "█", "tool": "▒", "message": "░"}
_FAILED = "!"


def timeline_lines(family: Family, screen: Screen) -> Iterator[str]:
    shown = timeline(family, screen.drawing_width)
    if not shown.lanes:
        yield from screen.paragraph("", "No timeline: this trace has no step.")
        return
    names = [(f"{lane.trace[:8]} " if lane.trace != family.first.id else "") + lane.name for lane in shown.lanes]
    margin = min(max(map(cell_len, names)), screen.drawing_width // 3)
    room = screen.drawing_width - margin - 1
    yield screen.line((" " * margin + " 0" + duration(shown.span).rjust(room - 1), "dim"))
    for name, lane in zip(names, shown.lanes, strict=True):
        if cell_len(name) > margin:
            yield from screen.paragraph("", name)
        for number, track in enumerate(lane.tracks):
            label = name if number == 0 and cell_len(name) <= margin else ""
            yield screen.line(fit(label, margin + 1), *_track(track, room, shown.span))
    yield ""
    yield from screen.paragraph("", f"0 is the first step, {duration(shown.lead_in)} into the run", "dim")
    key = [f"{mark} {kind}" for kind, mark in _MARKS.items()]
    yield from screen.paragraph("", "  ".join([*key, f"{_FAILED} failed, unfinished or gap"]), "dim")


def _track(bars: list[Bar], room: int, span: int) -> Iterator[Piece]:
    cells = [("·", "dim")] * room
    # Short and failed steps are drawn last, so that a long neighbour cannot cover them.
    for bar in sorted(bars, key=lambda bar: (bar.failed, bar.begin - bar.end)):
        first = min(max(bar.begin * room // span, 0), room - 1)
        end = min(max(bar.end * room // span, first + 1), room)
        cell = (_FAILED, "bold red") if bar.failed else (_MARKS.get(bar.kind, "?"), COLOURS.get(bar.kind, ""))
        cells[first:end] = [cell] * (end - first)
    for (mark, style), run in groupby(cells):
        yield mark * len(list(run)), style
