import click

from pramana_cli.options.evidence import removal_key
from pramana_cli.options.selection import current_store
from pramana_cli.removal import named_traces, report
from pramana_cli.signed_removal import sign, signer_of
from pramana_exporter.settings import Settings
from pramana_exporter.store.erasure import erase, with_descendants
from pramana_exporter.store.tombstones import Reason


@click.command("erase")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
@removal_key
def command(refs: tuple[str, ...], key_path: str | None) -> None:
    """Remove the prompts, arguments and results of traces for good, and keep their chains verifiable."""
    with current_store() as store:
        ids = with_descendants(store, named_traces(store, refs))
        signer = signer_of(store, key_path)
        erase(store, ids, Settings.from_environment().spool)
        sign(store, signer, ids, Reason.ERASED)
        report(store, "erased", ids)
