"""The traces that go with a trace: those of its child processes, and the steps that its process took at start-up."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice

from pramana_exporter.store import Filter, Store
from pramana_proto.chain import parse, without_payload
from pramana_proto.errors import DamagedError
from pramana_proto.trace import Trace, read_trace
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.words import Event, Kind, RunKind
from pramana_replayer.traces.refs import Selected

_PRELUDE_RECORDS = 2000
_OF_STEPS = (Event.START, Event.END)


@dataclass(frozen=True, slots=True)
class Companion:
    id: str
    entries: list[bytes]
    link: str = ""  # where a child process was started; empty for the start-up steps


def companions(trace: Trace, store: Store) -> Iterator[Companion]:
    yield from children(trace, store)
    if trace.open.kind != RunKind.SCRIPT and store.summary(trace.open.link):
        with suppress(DamagedError):
            yield _prelude(trace, store)


def standing_alone(chosen: Sequence[Selected], entry: str = "") -> list[Selected]:
    """Without the traces that are replayed along with another of these.

    Those are child processes, and the process around the function or app that `entry` calls.
    """
    ids, along = {selected.id for selected in chosen}, set[str]()
    for selected in chosen:
        if (summary := selected.store.summary(selected.id)) and summary.link in ids:
            opening = _opening(selected.store, selected.id)
            if opening.kind in (RunKind.SCRIPT, RunKind.LINKED):
                along.update([selected.id] if ":" in opening.link else [])
            elif entry and ":" not in opening.link and _is_called_by(opening, entry):
                along.add(opening.link)
    return [selected for selected in chosen if selected.id not in along]


def _is_called_by(opening: Record, entry: str) -> bool:
    return opening.kind != RunKind.FUNCTION or entry.replace(":", ".").endswith(f".{opening.name}")


def children(trace: Trace, store: Store) -> Iterator[Companion]:
    parents = [trace.id] if any(read.name == "child process" for read in trace.reads) else []
    links = set()
    while parents:
        for summary in store.find(Filter(linked_from=parents.pop())):
            if ":child-" in (link := _opening(store, summary.id).link) and link not in links:
                links.add(link)
                parents.append(summary.id)
                yield Companion(summary.id, Selected(summary.id, store).load()[1], link)


def _prelude(trace: Trace, store: Store) -> Companion:
    """Only the steps, and only up to the process's first run: the rest holds other runs' arguments and results."""
    entries = _first_entries(store, trace.open.link, _PRELUDE_RECORDS)
    for step in read_trace(trace.open.link, entries).steps:
        if step.start.kind == Kind.TOOL and (step.end.link if step.end else step.start.name == trace.open.name):
            del entries[step.start.seq :]
    parsed = list(map(parse, entries))
    bases = {entry.base for entry, record in parsed if record.event in _OF_STEPS and entry.base}
    for place, (entry, record) in enumerate(parsed):
        if record.event not in _OF_STEPS and entry.slot not in bases:
            entries[place] = without_payload(entries[place])
    return Companion(trace.open.link, entries)


def _opening(store: Store, trace_id: str) -> Record:
    with suppress(DamagedError):
        return read_trace(trace_id, _first_entries(store, trace_id, 1)).open
    return Record()


def _first_entries(store: Store, trace_id: str, count: int) -> list[bytes]:
    with closing(store.entries(trace_id)) as entries:
        return list(islice(entries, count))
