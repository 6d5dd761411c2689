import sys

import click

from pramana_replayer.jobs.recording import record
from pramana_replayer.jobs.target import Target

_MOST_SHOWN = 20


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- COMMAND", nargs=-1, required=True)
def command(program: tuple[str, ...]) -> None:
    """Run a command with recording on, and print the id of each trace. Exits 1 if the command fails."""
    recorded = record(Target(program).argv)
    for trace_id in recorded.trace_ids[:_MOST_SHOWN]:
        click.echo(f"recorded {trace_id}", err=True)
    if len(recorded.trace_ids) > _MOST_SHOWN:
        click.echo(f"and {len(recorded.trace_ids) - _MOST_SHOWN} more: see `pramana trace list`", err=True)
    if not recorded.trace_ids:
        click.echo("nothing was recorded: the command called no model and no @pramana.tool", err=True)
    if recorded.exit_code:
        click.echo(f"the command failed with exit code {recorded.exit_code}", err=True)
        sys.exit(1)
