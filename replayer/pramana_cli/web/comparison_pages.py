"""The pages of stored comparisons."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from pramana_cli.views.comparison import corpus_of
from pramana_cli.views.paging import Page, page_of
from pramana_cli.web.visit import Visit
from pramana_exporter.store.comparisons import Comparisons
from pramana_replayer.compare.comparison import Comparison
from pramana_replayer.compare.stored import load, read_compared
from pramana_replayer.traces.refs import id_digits

ROWS = 50


def listing(visit: Visit) -> Response:
    rows = Comparisons(visit.store).find(limit=ROWS + 1, offset=(visit.page - 1) * ROWS)
    headings = [load(visit.store, row).heading for row in rows[:ROWS]]
    return visit.show("comparisons.html", page=Page(headings, visit.page, ROWS, len(rows) > ROWS))


def comparison(visit: Visit, ref: str) -> Response:
    found = _comparison(visit, ref)
    corpus = corpus_of(found)
    return visit.show("comparison.html", comparison=found, corpus=corpus, page=page_of(corpus.traces, visit.page, ROWS))


def compared_trace(visit: Visit, ref: str, trace_id: str) -> Response:
    found = _comparison(visit, ref)
    row = next((row for row in Comparisons(visit.store).traces(found.heading.id) if row.trace_id == trace_id), None)
    if row is None:
        raise HTTPException(404, f"Comparison {found.heading.id[:12]} did not compare a trace {trace_id}.")
    return visit.show("compared_trace.html", heading=found.heading, trace=read_compared(row))


def _comparison(visit: Visit, ref: str) -> Comparison:
    digits = id_digits(ref)
    rows = Comparisons(visit.store).find(digits, limit=2) if digits else []
    if len(rows) != 1:
        raise HTTPException(404, f"{'More than one' if rows else 'No'} comparison in this store has the id {ref}.")
    return load(visit.store, rows[0])
