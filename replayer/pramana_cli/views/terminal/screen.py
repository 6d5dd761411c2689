"""Where lines go: a terminal of some width, with or without colour, or a pipe."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from rich import get_console
from rich.cells import cell_len, set_cell_size
from rich.color import ColorSystem
from rich.style import Style
from rich.text import Text

from pramana_proto.text import flat, inert

Piece = str | tuple[str, str]  # text, or text and its style
COLOURS = {"model": "blue", "tool": "green", "message": "magenta", "gap": "bold red", "note": "yellow"}
STATUS_COLOURS = {"complete": "green", "open": "yellow", "incomplete": "bold red"}
_NARROWEST = 30
_DRAWING_WIDTH = 100  # of a diagram that goes to a pipe


@dataclass(frozen=True, slots=True)
class Screen:
    """Every piece of text passes through `line`, which makes it inert."""

    width: int | None = None  # None for a pipe, where no line is cut or wrapped
    colour: bool = False
    full: bool = False  # wrap long values instead of cutting them

    @classmethod
    def of_stdout(cls, *, full: bool = False) -> Self:
        if not sys.stdout.isatty():
            return cls()
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return cls(max(shutil.get_terminal_size().columns, _NARROWEST), colour, full)

    @property
    def drawing_width(self) -> int:
        return self.width or _DRAWING_WIDTH

    def line(self, *pieces: Piece) -> str:
        """One line, cut to the screen's width."""
        room, shown = self.width, []
        for piece in pieces:
            text, style = (piece, "") if isinstance(piece, str) else piece
            text = flat(text if room is None else text[: 4 * room + 1])
            if room is not None:
                if room <= 0:
                    break
                text = fit(text, room) if cell_len(text) > room else text
                room -= cell_len(text)
            styled = self.colour and style and text.strip()
            shown.append(Style.parse(style).render(text, color_system=ColorSystem.STANDARD) if styled else text)
        return "".join(shown).rstrip()

    def value(self, lead: str, text: str, style: str = "") -> Iterator[str]:
        """A value on one line, or on as many as it needs if it is to be shown in full."""
        if self.full:
            yield from self.paragraph(lead, flat(text), style)
        else:
            yield self.line((lead, "dim"), (text, style))

    def paragraph(self, lead: str, text: str, style: str = "") -> Iterator[str]:
        """All of a text, indented, so that none of its lines can pass for one of ours."""
        for given in inert(text.replace("\r\n", "\n")).expandtabs(4).split("\n"):
            for piece in self._wrapped(given, len(lead)):
                yield self.line((lead, "dim"), (piece, style))
                lead = " " * len(lead)

    def _wrapped(self, text: str, indent: int) -> list[str]:
        if self.width is None or indent + cell_len(text) <= self.width:
            return [text]
        return [line.plain for line in Text(text).wrap(get_console(), max(self.width - indent, 2))]


def fit(text: str, width: int) -> str:
    """Pad or cut text to exactly this many cells."""
    text = flat(text[: 4 * width + 1])
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"
