"""Moves a baseline, which is a name in the store or a file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pramana_exporter.evidence.output import check_replaceable, names_a_folder
from pramana_exporter.store import Store
from pramana_exporter.store.baselines import Baselines
from pramana_proto.errors import UsageError
from pramana_proto.trace import Trace
from pramana_proto.words import Status
from pramana_replayer.replay.obstacles import cannot_replay, why_incomplete
from pramana_replayer.traces import baseline_file
from pramana_replayer.traces.companions import companions, standing_alone
from pramana_replayer.traces.refs import Selected, baseline_name


def checked(typed: str) -> str:
    """What the user typed as a name or a file that can be moved."""
    if baseline_file.names_a_file(typed := typed.strip()):
        if names_a_folder(typed):
            example = os.path.join(typed, f"agent{baseline_file.SUFFIX}")
            raise UsageError(f"{typed} names a folder, and a baseline is one file: give its name, such as {example}")
        check_replaceable(Path(os.path.expanduser(typed)), baseline_file.SORT)
        return typed
    if (name := baseline_name(typed)) is None:
        raise UsageError(
            f"{typed!r} cannot be a baseline's name: use up to 100 letters, digits, spaces and . _ - + @, "
            "other than `last` or a trace id"
        )
    return name


def move(baseline: str, chosen: Sequence[Selected], store: Store) -> list[str]:
    """Make it name these traces, unless one could never replay. Returns their ids. A file needs no `store`."""
    chosen = standing_alone(chosen)
    own = [selected.id for selected in chosen]
    if baseline_file.names_a_file(baseline):
        baseline_file.write(Path(os.path.expanduser(baseline)), own, _with_companions(chosen))
        return own
    every = []
    for trace_id, entries in _with_companions(chosen):
        every.append(trace_id)
        if store.summary(trace_id) is None:  # it comes from a file
            store.add(entries)
    Baselines(store).move(baseline, own, sorted({*every} - {*own}))
    return own


def why_unfit(trace: Trace) -> str:
    """Why a trace can never replay, if so."""
    if refusal := cannot_replay(trace):
        return refusal.divergences[0].reason
    return "" if trace.status is Status.COMPLETE else why_incomplete(trace)[0].reason


def _with_companions(chosen: Sequence[Selected]) -> Iterator[tuple[str, Iterable[bytes]]]:
    seen = {selected.id for selected in chosen}
    for selected in chosen:
        trace, entries = selected.load()
        if reason := why_unfit(trace):
            raise UsageError(f"trace {trace.id[:12]} cannot be in a baseline, which stays as it was: {reason}")
        yield trace.id, entries
        for companion in companions(trace, selected.store):
            if companion.id not in seen:
                seen.add(companion.id)
                yield companion.id, companion.entries
