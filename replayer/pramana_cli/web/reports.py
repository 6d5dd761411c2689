"""`--report FILE.html`: one page that needs no server and no other file."""

from collections import Counter
from collections.abc import Sequence

from pramana_cli.views.comparison import corpus_of
from pramana_cli.web.rendering import render
from pramana_replayer.compare.comparison import Comparison
from pramana_replayer.replay.verdicts import Replayed, Verdict

_WORST_FIRST = {
    Verdict.DIVERGED: "A step or the result differs",
    Verdict.INCOMPLETE: "The trace has a gap or no end",
    Verdict.EQUIVALENT: "A call site or a read moved",
    Verdict.EXACT: "Every decision is the same",
}


def replay_page(results: Sequence[Replayed], not_run: int = 0) -> str:
    traces = sorted(results, key=lambda result: list(_WORST_FIRST).index(result.verdict))
    counts = Counter(result.verdict for result in results)
    return render("replay.html", traces=traces, counts=counts, verdicts=_WORST_FIRST, not_run=not_run)


def comparison_page(comparison: Comparison) -> str:
    return render("comparison.html", comparison=comparison, corpus=corpus_of(comparison))
