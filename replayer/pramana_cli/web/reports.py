"""`--report FILE.html`: one page that needs no server and no other file."""

from pramana_cli.views.comparison import corpus_of
from pramana_cli.web.rendering import render
from pramana_replayer.compare.comparison import Comparison


def comparison_page(comparison: Comparison) -> str:
    return render("comparison.html", comparison=comparison, corpus=corpus_of(comparison))
