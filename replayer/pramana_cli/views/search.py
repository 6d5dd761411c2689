"""The list of traces, and the form that narrows it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches

from pramana_cli.moments import parse_moment
from pramana_cli.views.paging import Page
from pramana_exporter.store import Filter, Store, Summary
from pramana_exporter.store.names import known_names
from pramana_proto.errors import UsageError
from pramana_replayer.traces.refs import id_digits

PAGE_SIZE = 50
_MOST_NAMES = 1000
_MOST_SUGGESTED = 4
_AT_ONCE = 5000


@dataclass(frozen=True, slots=True)
class Search:
    """The form's fields, as typed."""

    id: str = ""
    name: str = ""
    model: str = ""
    tool: str = ""
    since: str = ""
    until: str = ""


def suggestions(store: Store) -> dict[str, list[str]]:
    return {field: known_names(store.database, field, _MOST_NAMES) for field in ("name", "model", "tool")}


def completed(search: Search, known: dict[str, list[str]]) -> Search:
    """With each name as the store spells it, where other capitals or a part of it leave no doubt."""
    return replace(search, **{field: _spelled(getattr(search, field), names) for field, names in known.items()})


def find(store: Store, search: Search, number: int) -> Page[Summary]:
    wanted = Filter(
        since=parse_moment(search.since) if search.since else None,
        until=parse_moment(search.until, end=True) if search.until else None,
        name=search.name or None,
        model=search.model or None,
        tool=search.tool or None,
        limit=PAGE_SIZE + 1,
        offset=(number - 1) * PAGE_SIZE,
    )
    if search.id:
        if not (digits := id_digits(search.id)):
            raise UsageError(f"{search.id!r} is not a trace id or an OTel trace id, which have up to 32 hex digits")
        is_ours = store.find(Filter(id_prefix=digits, limit=1))
        wanted = replace(wanted, id_prefix=digits) if is_ours else replace(wanted, otel_trace_id=digits.zfill(32))
    found = store.find(wanted)
    return Page(found[:PAGE_SIZE], number, PAGE_SIZE, len(found) > PAGE_SIZE)


def in_batches(store: Store, wanted: Filter) -> Iterator[list[Summary]]:
    """As `Store.find`, in constant memory. Each batch goes on from the time at which the last one ended."""
    left = wanted.limit or 1 << 62
    while found := store.find(replace(wanted, limit=min(left, _AT_ONCE))):
        yield found
        left, reached = left - len(found), found[-1].started
        if len(found) < _AT_ONCE:
            return
        tied = sum(summary.started == reached for summary in found)
        same_time = wanted.until == reached + 1
        wanted = replace(wanted, until=reached + 1, offset=tied + wanted.offset * same_time)


def unknown_name(store: Store, wanted: Filter) -> str:
    """Why a filter finds nothing, if it is because the store has no such run name, model or tool."""
    for field, names in suggestions(store).items():
        typed = getattr(wanted, field)
        if typed is not None and 0 < len(names) < _MOST_NAMES and typed not in names:
            nearest = get_close_matches(typed.lower(), names, _MOST_SUGGESTED, cutoff=0)
            others = " and others" * (len(names) > len(nearest))
            return f"none has the {field} {typed!r}, and the store has {', '.join(map(repr, nearest))}{others}"
    return ""


def _spelled(typed: str, names: list[str]) -> str:
    if not typed or typed in names:
        return typed
    folded = typed.casefold()
    fits = [name for name in names if name.casefold() == folded]
    if not fits and len(names) < _MOST_NAMES:  # otherwise the name itself may be among those that were left out
        fits = [name for name in names if folded in name.casefold()]
    return fits[0] if len(fits) == 1 else typed
