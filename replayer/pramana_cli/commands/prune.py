import sys
import time

import click

from pramana_cli.moments import parse_moment
from pramana_cli.options.evidence import removal_key
from pramana_cli.options.selection import current_store
from pramana_cli.output import say
from pramana_cli.signed_removal import sign, signer_of
from pramana_exporter.settings import Settings
from pramana_exporter.store.removal import old_traces, prune
from pramana_exporter.store.tombstones import Reason
from pramana_proto.errors import UsageError
from pramana_proto.text import counted


@click.command("prune")
@click.option("--older-than", "--before", "moment", metavar="WHEN", required=True, help="30d, '6 months', 2027-01-31.")
@click.option("--dry-run", is_flag=True, help="Only count.")
@removal_key
def command(moment: str, dry_run: bool, key_path: str | None) -> None:
    """Delete the traces whose last record is older than WHEN, except those that a baseline names."""
    before = parse_moment(moment)
    if before > time.time_ns():
        raise UsageError(f"{moment.strip()!r} is in the future: to prune everything, write --older-than now")
    with current_store() as store:
        signer, (ids, spared) = signer_of(store, key_path), old_traces(store, before)
        misdated = set(signer.misdated(ids, before) if signer else ())
        ids = [trace_id for trace_id in ids if trace_id not in misdated]
        if not dry_run:
            ids = prune(store, ids, before, Settings.from_environment().spool)
            sign(store, signer, ids, Reason.PRUNED)
    done = "would prune" if dry_run else "pruned"
    say(f"{done} {counted(len(ids), 'trace')}" + f", sparing {spared:,} in baselines" * bool(spared))
    for trace_id in sorted(misdated):
        say(f"trace {trace_id} is kept, since its records do not show that it is that old: run `pramana audit`")
    if misdated:
        sys.exit(1)
