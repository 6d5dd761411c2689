"""Exports traces or a comparison, in the format asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pramana_exporter.evidence import bundles, json_bundles
from pramana_exporter.evidence.comparisons import documents
from pramana_exporter.evidence.decisions import write_decisions
from pramana_exporter.evidence.excerpt import Excerpt, Scope, Source, excerpt
from pramana_exporter.evidence.output import Sort, new_file, new_folder
from pramana_exporter.store import Store
from pramana_exporter.store.checkpoints import Log
from pramana_exporter.store.comparisons import StoredComparison
from pramana_proto.errors import UsageError


class Format(StrEnum):
    BUNDLE = "bundle"
    JSON = "pramana-json"
    VDR = "vdr"


_SORTS = {
    Format.BUNDLE: Sort("bundle", rb'\x89PRAMANA.*?"artifact":"(run|comparison)"'),
    Format.JSON: Sort("pramana-json file", rb'\{"artifact_type":"(production_run|model_diff_comparison)"'),
}


@dataclass(frozen=True, slots=True)
class Exported:
    excerpts: list[Excerpt]
    files: int = 1
    lost: list[str] = field(default_factory=list)  # model calls that have no decision record


def export_traces(
    store: Store,
    sources: Sequence[Source],
    scope: Scope,
    form: Format,
    key: Ed25519PrivateKey | None,
    out: Path,
    *,
    in_folder: bool = False,
) -> Exported:
    if form == Format.VDR and scope.withhold:
        raise UsageError("a decision record is made of its payloads: leave out --withhold, or export a bundle")
    # One view of the store, so that what is signed is what was checked.
    with store.reading([source.id for source in sources]):
        log = Log(store.database)
        excerpts = [excerpt(source, scope, log.of(source.id).values()) for source in sources]
        if form == Format.VDR:
            return Exported(excerpts, *write_decisions(out, excerpts))
        if form == Format.BUNDLE:
            with new_file(out, _SORTS[form]) as file:
                bundles.write_runs(file, excerpts, log, _required(key))
            return Exported(excerpts)
        # This format holds one trace in a file.
        key, several = _required(key), len(excerpts) > 1 or in_folder or out.is_dir()
        if several:
            new_folder(out)
        for part in excerpts:
            with new_file(out / f"{part.source.id}.json" if several else out, _SORTS[form]) as file:
                json_bundles.write_run(file, part, key)
        return Exported(excerpts, len(excerpts))


def export_comparison(
    store: Store, comparison: StoredComparison, scope: Scope, form: Format, key: Ed25519PrivateKey | None, out: Path
) -> None:
    if form == Format.VDR:
        raise UsageError("a comparison has no decision records: use --format bundle or pramana-json")
    if not scope.whole:
        raise UsageError("a comparison is exported whole: leave out --from and --to")
    write = bundles.write_comparison if form == Format.BUNDLE else json_bundles.write_comparison
    with store.database.transaction(write=False), new_file(out, _SORTS[form]) as file:
        write(file, documents(store, comparison, withhold=scope.withhold), _required(key))


def _required(key: Ed25519PrivateKey | None) -> Ed25519PrivateKey:
    if key is None:
        raise UsageError("evidence is signed: give --key NAME.key, which `pramana keys init --out NAME` makes")
    return key
