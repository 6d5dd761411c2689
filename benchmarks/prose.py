"""Real English for benchmarks: the manual and docstrings of Python, each paragraph once."""

import re
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics


@cache
def _text():
    library = Path(sysconfig.get_path("stdlib"))
    files = [file for part in ("", "asyncio", "email", "logging", "unittest") for file in (library / part).glob("*.py")]
    docstrings = [text for file in sorted(files) for text in file.read_text("utf-8").split('"""')[1::2]]
    paragraphs = (" ".join(part.split()) for text in (*topics.values(), *docstrings) for part in text.split("\n\n"))
    return "\n".join(dict.fromkeys(paragraph for paragraph in paragraphs if re.match(r"[A-Z].{40}", paragraph)))


def passages(size, start=0):
    """One after another from character `start`. They come round again after about a megabyte."""
    text = _text()
    while True:
        start %= len(text) - size
        yield text[start : start + size]
        start += size
