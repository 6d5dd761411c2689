import time

import click

from pramana_cli.moments import parse_moment
from pramana_cli.options.selection import current_store
from pramana_cli.output import say
from pramana_exporter.settings import Settings
from pramana_exporter.store.removal import count_old, prune
from pramana_proto.errors import UsageError
from pramana_proto.text import counted


@click.command("prune")
@click.option("--older-than", "--before", "moment", metavar="WHEN", required=True, help="30d, '6 months', 2027-01-31.")
@click.option("--dry-run", is_flag=True, help="Only count.")
def command(moment: str, dry_run: bool) -> None:
    """Delete the traces whose last record is older than WHEN, except those that a baseline names."""
    before = parse_moment(moment)
    if before > time.time_ns():
        raise UsageError(f"{moment.strip()!r} is in the future: to prune everything, write --older-than now")
    with current_store() as store:
        count, spared = count_old(store, before)
        if not dry_run:
            count = prune(store, before, Settings.from_environment().spool)
    done = "would prune" if dry_run else "pruned"
    say(f"{done} {counted(count, 'trace')}" + f", sparing {spared:,} in baselines" * bool(spared))
