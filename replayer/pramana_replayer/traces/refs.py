"""Turns what users type into traces."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pramana_exporter.store import Filter, Store
from pramana_exporter.store.baselines import Baselines
from pramana_exporter.store.comparisons import Comparisons
from pramana_proto.errors import UsageError
from pramana_proto.trace import Trace, read_trace
from pramana_replayer.traces import baseline_file


@dataclass(frozen=True, slots=True)
class Selected:
    id: str
    store: Store  # that has it: the user's, or a baseline file's
    baseline: str = ""  # the name or file by which it was chosen

    def entries(self) -> Iterator[bytes]:
        """Serialised."""
        return self.store.entries(self.id)

    def load(self) -> tuple[Trace, list[bytes]]:
        """The trace with its chain checked, and its entries."""
        entries: list[bytes] = []

        def kept() -> Iterator[bytes]:
            for entry in self.entries():
                entries.append(entry)
                yield entry

        return read_trace(self.id, kept()), entries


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
            stores = {trace.store for trace in chosen}
            found = {summary.id for one in stores for summary in one.find(replace(wanted, limit=None))}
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
    if (named := baseline_traces(store, ref)) is not None:
        return named
    if digits := id_digits(word):
        found = _stored(store, Filter(id_prefix=digits, limit=2))
        if len(found) > 1:
            raise UsageError(f"several traces start with {digits}: give more digits")
        if found := found or _stored(store, Filter(otel_trace_id=digits.zfill(32))):
            return found
    if os.path.isfile(ref.strip()):
        return _in_file(ref.strip())
    if digits and Comparisons(store).find(digits, limit=1):
        raise UsageError(
            f"{ref.strip()!r} names a comparison, not a trace: `pramana ui` shows it, and `pramana export` signs it"
        )
    raise UsageError(f"{ref.strip()!r} names no trace or baseline: see `pramana trace list`")


def baseline_traces(store: Store, ref: str) -> list[Selected] | None:
    """None unless the ref is a file's path, or a name that the store has."""
    if baseline_file.names_a_file(ref.strip()):
        return _in_file(ref.strip())
    version = Baselines(store).current(name) if (name := baseline_name(ref)) else None
    if version is None:
        return None
    if gone := next((trace_id for trace_id in version.traces if store.summary(trace_id) is None), None):
        raise UsageError(f"baseline {name} names trace {gone[:12]}, which was deleted: see `pramana baseline set`")
    return [Selected(trace_id, store, version.name) for trace_id in version.traces]


def baseline_name(typed: str) -> str | None:
    """A name as the store has it, so that capitals and spacing do not matter. None if it cannot be one."""
    name = " ".join(unicodedata.normalize("NFC", typed).lower().split())
    return name if re.fullmatch(r"(?!last$|[0-9a-f]{32}$)\w[\w .@+-]{0,99}", name) else None


def id_digits(typed: str) -> str | None:
    """The hex digits of an id or its beginning, also from a traceparent or with a UUID's dashes."""
    digits = re.sub(r"^0x|^00-(?=\w{32}-)|-\w{16}-\w\w$|[\s-]", "", typed.strip().lower())
    return digits if re.fullmatch("[0-9a-f]{1,32}", digits) else None


def _in_file(typed: str) -> list[Selected]:
    own, store = baseline_file.read(Path(os.path.expanduser(typed)))
    return [Selected(trace_id, store, typed) for trace_id in own]


def _stored(store: Store, wanted: Filter) -> list[Selected]:
    return [Selected(summary.id, store) for summary in reversed(store.find(wanted))]
