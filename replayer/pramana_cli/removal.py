"""What `trace delete` and `trace erase` share."""

from collections.abc import Sequence

from pramana_cli.output import say
from pramana_exporter.store import Filter, Store
from pramana_exporter.store.removal import baselines_naming
from pramana_proto.errors import UsageError
from pramana_replayer.traces.refs import select


def named_traces(store: Store, refs: Sequence[str]) -> list[str]:
    """Every ref is checked before anything is removed."""
    ids = [trace.id for trace in select(store, refs)]
    if absent := [trace_id for trace_id in ids if not store.summary(trace_id)]:
        raise UsageError(f"trace {absent[0]} is not in the store, and files are left alone: nothing was removed")
    return ids


def report(store: Store, done: str, ids: list[str]) -> None:
    removed = set(ids)
    for trace_id in ids:
        say(f"{done} {trace_id}")
        for name in baselines_naming(store, trace_id):
            say(f"  baseline {name} names it, and cannot replay it any more")
        for linked in store.find(Filter(linked_from=trace_id)):
            if linked.id not in removed and not linked.erased:
                say(f"  the linked trace {linked.id} is kept, and may hold some of the same content")
