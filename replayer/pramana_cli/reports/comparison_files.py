"""`model-diff --report FILE`, in the format that the file's extension names."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from pramana_cli.reports import comparison_json, comparison_junit, comparison_markdown
from pramana_proto.errors import UsageError
from pramana_replayer.compare.comparison import Comparison


def _html(comparison: Comparison) -> Iterable[str]:
    from pramana_cli.web.reports import comparison_page

    return [comparison_page(comparison)]


FORMATS: dict[str, Callable[[Comparison], Iterable[str]]] = {
    ".json": comparison_json.pieces,
    ".xml": comparison_junit.pieces,
    ".md": comparison_markdown.pieces,
    ".html": _html,
}


def check(path: Path) -> None:
    """Before any model call is paid for."""
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"--report {path}: the name must end in one of {', '.join(FORMATS)}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"--report {path}: it cannot be written there")


def write(path: Path, comparison: Comparison) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(FORMATS[path.suffix.lower()](comparison))
