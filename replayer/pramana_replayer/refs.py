"""Turns what users type into traces."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pramana_exporter.store import Filter, Store
from pramana_proto.errors import UsageError


@dataclass(frozen=True, slots=True)
class Selected:
    """A trace, and how to get its serialised entries."""

    id: str
    entries: Callable[[], Iterable[bytes]]


def select(
    store: Store, refs: Sequence[str], wanted: Filter | None = None, *, everything: bool = False
) -> list[Selected]:
    """The traces that the refs name, or else those that the filter finds, oldest first. With both, those in both."""
    wanted = wanted or Filter()
    filtered = wanted != Filter()
    if not (refs or everything or filtered):
        raise UsageError("no trace was named: give an id, `last`, a baseline, --all or a filter such as --since 1d")
    if refs:
        chosen = list({trace.id: trace for ref in refs for trace in resolve(store, ref)}.values())
        if filtered:
            found = {summary.id for summary in store.find(replace(wanted, limit=None))}
            chosen = [trace for trace in chosen if trace.id in found][-(wanted.limit or 0) :]
    else:
        chosen = _stored(store, wanted)
    if not chosen:
        raise UsageError("no trace matches: see `pramana trace list`")
    return chosen


def resolve(store: Store, ref: str) -> list[Selected]:
    """One ref's traces: an OTel trace or a baseline may hold several."""
    word = ref.strip().lower()
    if word == "last":
        if found := _stored(store, Filter(limit=1)):
            return found
        raise UsageError("the store has no trace yet: record one with `pramana record -- python agent.py`")
    if digits := id_digits(word):
        found = _stored(store, Filter(id_prefix=digits, limit=2))
        if len(found) > 1:
            raise UsageError(f"several traces start with {digits}: give more digits")
        if found := found or _stored(store, Filter(otel_trace_id=digits.zfill(32))):
            return found
    raise UsageError(f"{ref.strip()!r} names no trace or baseline: see `pramana trace list`")


def id_digits(typed: str) -> str | None:
    """The hex digits of an id or its beginning, also from a traceparent or with a UUID's dashes."""
    digits = re.sub(r"^0x|^00-(?=\w{32}-)|-\w{16}-\w\w$|[\s-]", "", typed.strip().lower())
    return digits if re.fullmatch("[0-9a-f]{1,32}", digits) else None


def _stored(store: Store, wanted: Filter) -> list[Selected]:
    return [Selected(summary.id, partial(store.entries, summary.id)) for summary in reversed(store.find(wanted))]
