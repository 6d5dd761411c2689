import click

from pramana_cli.options.selection import current_store
from pramana_cli.removal import named_traces, report
from pramana_exporter.settings import Settings
from pramana_exporter.store.erasure import erase, with_descendants


@click.command("erase")
@click.argument("refs", metavar="REF...", nargs=-1, required=True)
def command(refs: tuple[str, ...]) -> None:
    """Remove the prompts, arguments and results of traces for good, and keep their chains verifiable."""
    with current_store() as store:
        ids = with_descendants(store, named_traces(store, refs))
        erase(store, ids, Settings.from_environment().spool)
        report(store, "erased", ids)
