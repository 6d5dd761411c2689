"""The formats of `model-diff --report FILE`."""

from collections.abc import Iterable

from pramana_cli.reports import comparison_json, comparison_junit, comparison_markdown
from pramana_cli.reports.files import Formats
from pramana_replayer.compare.comparison import Comparison


def _html(comparison: Comparison) -> Iterable[str]:
    from pramana_cli.web.reports import comparison_page

    return [comparison_page(comparison)]


FORMATS: Formats[Comparison] = {
    ".json": comparison_json.pieces,
    ".xml": comparison_junit.pieces,
    ".md": comparison_markdown.pieces,
    ".html": _html,
}
