"""Recorded text stays text."""

import re

# Control characters, lone surrogates, and the marks that reorder a line.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """The text with all that a terminal would act on spelled out. Newlines and tabs stay."""
    return _ACTIVE.sub(_spelled_out, text)


def flat(text: str) -> str:
    """Inert, and on one line."""
    return text if text.isprintable() else inert(text).replace("\n", "\\n").replace("\t", "\\t")


def one_line(text: str, width: int = 200) -> str:
    text = flat(text[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _spelled_out(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()
