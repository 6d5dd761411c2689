import sys

import click

from pramana_cli.options.target import target_of
from pramana_cli.output import say
from pramana_replayer.checks.variables import misspelled
from pramana_replayer.jobs.recording import record

_MOST_SHOWN = 20


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- COMMAND", nargs=-1, required=True)
def command(program: tuple[str, ...]) -> None:
    """Run a command with recording on, and print the id of each trace. Exits 1 if the command fails."""
    say(*(f"pramana: {mistake.text}" for mistake in misspelled()))
    recorded = record(target_of(program).argv)
    for trace_id in recorded.trace_ids[:_MOST_SHOWN]:
        say(f"recorded {trace_id}")
    if len(recorded.trace_ids) > _MOST_SHOWN:
        say(f"and {len(recorded.trace_ids) - _MOST_SHOWN} more: see `pramana trace list`")
    if not recorded.trace_ids:
        say("nothing was recorded: the command called no model and no @pramana.tool,")
        say("or its Python has no Pramana installed, or was told by -I, -E or -S not to load it")
    if recorded.exit_code:
        say(f"the command failed with exit code {recorded.exit_code}")
        sys.exit(1)
