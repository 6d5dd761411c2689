"""The list of traces and the pages of one trace."""

from dataclasses import fields, replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from pramana_cli.views.agents import diagram
from pramana_cli.views.causal_order import causal_order
from pramana_cli.views.conversation import conversations, is_model_call
from pramana_cli.views.decisions import describe, describe_step
from pramana_cli.views.family import MOST_LINKED, Family, gather, place_of
from pramana_cli.views.header import header_of
from pramana_cli.views.paging import Page, page_of
from pramana_cli.views.search import Search, completed, find, suggestions
from pramana_cli.views.timeline import timeline
from pramana_cli.web.visit import Visit
from pramana_exporter.store import Summary
from pramana_proto.errors import UsageError
from pramana_replayer.traces.refs import id_digits

ROWS = 200  # decisions, lanes or arrows on a page
MODEL_CALLS = 100  # on a page of the conversation
_BARS = 250


def search(visit: Visit) -> Response:
    known = suggestions(visit.store)
    typed = completed(Search(*(visit.query.get(field.name, "").strip() for field in fields(Search))), known)
    found: Page[Summary] | None = None
    try:
        found, problem = find(visit.store, typed, visit.page), ""
    except UsageError as error:
        problem = str(error)
    if typed.id and found and found.number == len(found.items) == 1:
        return RedirectResponse(f"{visit.root}/traces/{found.items[0].id}", 303)
    status = 400 if found is None else 404 if typed.id and not found.items else 200
    narrowed = typed != Search()
    return visit.show("traces.html", status, search=typed, narrowed=narrowed, known=known, page=found, problem=problem)


def decisions(visit: Visit, ref: str) -> Response:
    family = _family(visit, ref)
    order, number = causal_order(family), visit.page
    if wanted := visit.query.get("at"):
        place = place_of(wanted)
        number = next((at for at, happening in enumerate(order) if happening.place == place), 0) // ROWS + 1
    page = page_of(order, number, ROWS)
    return _show(visit, family, "decisions", page=page, decisions=[describe(family, one) for one in page.items])


def conversation(visit: Visit, ref: str) -> Response:
    family = _family(visit, ref)
    order = causal_order(family)
    calls = [at for at, happening in enumerate(order) if is_model_call(happening)]
    page = page_of(calls, visit.page, MODEL_CALLS)
    # The results of a page's last tool calls are in the requests that follow it.
    enough = page.start + 2 * MODEL_CALLS
    shown = [
        replace(one, turns=turns)
        for one in conversations(family, order[: calls[enough]] if enough < len(calls) else order)
        if (turns := [turn for turn in one.turns if page.start <= turn.index < page.start + MODEL_CALLS])
    ]
    return _show(visit, family, "conversation", page=page, conversations=shown)


def lanes(visit: Visit, ref: str) -> Response:
    family = _family(visit, ref)
    shown = timeline(family, _BARS)
    return _show(
        visit, family, "timeline", span=shown.span, lead_in=shown.lead_in, page=page_of(shown.lanes, visit.page, ROWS)
    )


def agents(visit: Visit, ref: str) -> Response:
    family = _family(visit, ref)
    whole = diagram(family, causal_order(family))
    page = page_of(whole.rows, visit.page, ROWS)
    return _show(visit, family, "agents", page=page, agents=replace(whole, rows=list(page.items)).agents)


def step(visit: Visit, ref: str, number: str) -> Response:
    family = _family(visit, ref)
    found = family.steps.get(place_of(f"{family.first.id}:{number}"))
    if found is None:
        raise HTTPException(404, f"Trace {family.first.id} has no step {number}.")
    return _show(visit, family, "step", one=describe_step(family, family.first.id, found))


def _family(visit: Visit, ref: str) -> Family:
    try:
        found = find(visit.store, Search(id=ref), 1).items
    except UsageError as error:
        raise HTTPException(404, f"{error}.") from error
    if not found:
        raise HTTPException(404, f"No trace in this store has the id or OTel trace id {ref}.")
    if len(found) > 1:
        raise HTTPException(303, "Several traces match.", {"location": f"{visit.root}/?id={id_digits(ref)}"})
    return gather(visit.store, [visit.store.trace(found[0].id)])


def _show(visit: Visit, family: Family, view: str, **values: Any) -> Response:
    header, *linked = map(header_of, family.traces)
    values |= {"view": view, "family": family, "header": header, "linked": linked, "most_linked": MOST_LINKED}
    return visit.show(f"trace_{view}.html", **values)
