import click

from pramana_cli.options.selection import current_store
from pramana_cli.removal import named_traces, report
from pramana_exporter.settings import Settings
from pramana_exporter.store.removal import delete


@click.command("delete")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
def command(refs: tuple[str, ...]) -> None:
    """Delete traces for good. A tombstone keeps each one's id, count and head."""
    with current_store() as store:
        ids = named_traces(store, refs)
        delete(store, ids, Settings.from_environment().spool)
        report(store, "deleted", ids)
