from pathlib import Path

import click

from pramana_cli.options.evidence import PATH
from pramana_cli.options.selection import Selection, current_store, selection_options
from pramana_cli.output import say
from pramana_exporter.evidence.excerpt import Scope
from pramana_exporter.evidence.export import Exported, Format, export_comparison, export_traces
from pramana_exporter.evidence.output import names_a_folder
from pramana_exporter.store import Filter, Store
from pramana_exporter.store.comparisons import Comparisons, StoredComparison
from pramana_proto.errors import UsageError
from pramana_proto.keys import read_private_key
from pramana_proto.text import counted
from pramana_replayer.traces.refs import id_digits, resolve

_FORMATS = click.Choice([form.value for form in Format], case_sensitive=False)
_OUT = click.Option(
    ["--out", "typed"],
    metavar="PATH",
    required=True,
    help="A file; a folder for vdr, or several traces in pramana-json.",
)


@click.command("export", params=[_OUT])
@click.option("--key", "key_path", metavar="NAME.key", help="The private key to sign with. Not used for vdr.")
@click.option("--from", "first", metavar="N", type=click.IntRange(min=0), help="Begin with step N.")
@click.option("--to", "last", metavar="M", type=click.IntRange(min=1), help="End with step M.")
@click.option("--withhold", is_flag=True, help="Leave out the payloads: prompts, arguments and results.")
@click.option("--format", "form", type=_FORMATS, default=Format.BUNDLE.value, show_default=True)
@selection_options()
def command(
    selection: Selection,
    key_path: str | None,
    typed: str,
    first: int | None,
    last: int | None,
    withhold: bool,
    form: str,
) -> None:
    """Export traces, or one comparison, as evidence that `pramana-verify` checks offline."""
    if first and last and first > last:
        raise UsageError(f"--from {first} comes after --to {last}")
    scope, key = Scope(first, last, withhold), None if key_path is None else read_private_key(key_path)
    out, in_folder = PATH.convert(typed, _OUT, None), names_a_folder(typed)
    with current_store() as store:
        comparison = _comparison(store, selection.refs)
        if in_folder and (comparison or form == Format.BUNDLE):
            raise UsageError(f"--out {typed!r} names a folder, and this export is one file: add a name for it")
        if comparison:
            if not selection.is_one_ref:
                raise UsageError("a comparison is evidence of its own: export it alone")
            export_comparison(store, comparison, scope, Format(form), key, out)
            say(f"exported the comparison {comparison.id} to {out}")
        else:
            sources = selection.of(store)
            done = export_traces(store, sources, scope, Format(form), key, out, in_folder=in_folder)
            _report(done, scope, Format(form), out)


def _comparison(store: Store, refs: tuple[str, ...]) -> StoredComparison | None:
    for ref in refs:
        if (digits := id_digits(ref)) and (found := Comparisons(store).find(digits, limit=2)):
            try:
                resolve(store, ref)
            except UsageError:
                if len(found) == 1 and not store.find(Filter(id_prefix=digits, limit=1)):
                    return found[0]
            raise UsageError(f"{ref.strip()!r} names a comparison and something else too: give more digits")
    return None


def _report(done: Exported, scope: Scope, form: Format, out: Path) -> None:
    records = sum(part.stop - part.first for part in done.excerpts)
    what = counted(done.files, "decision record") if form == Format.VDR else counted(records, "record")
    say(f"exported {what} of {counted(len(done.excerpts), 'trace')} to {out}")
    if form == Format.VDR:
        say("decision records are not signed: each proves only its own consistency")
    if done.lost:
        say(f"the payloads of {counted(len(done.lost), 'model call')} are gone, the first being {done.lost[0]}")
    if scope.first and not scope.withhold:
        say("a prompt repeats the turns before it, so this range may show earlier steps too")
