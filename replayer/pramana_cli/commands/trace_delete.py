import click

from pramana_cli.options.evidence import removal_key
from pramana_cli.options.selection import current_store
from pramana_cli.removal import named_traces, report
from pramana_cli.signed_removal import sign, signer_of
from pramana_exporter.settings import Settings
from pramana_exporter.store.removal import delete
from pramana_exporter.store.tombstones import Reason


@click.command("delete")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
@removal_key
def command(refs: tuple[str, ...], key_path: str | None) -> None:
    """Delete traces for good. A tombstone keeps each one's id, count and head."""
    with current_store() as store:
        ids = named_traces(store, refs)
        signer = signer_of(store, key_path)
        delete(store, ids, Settings.from_environment().spool)
        sign(store, signer, ids, Reason.DELETED)
        report(store, "deleted", ids)
