from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path

import click

from pramana_cli.options.selection import current_store, filters
from pramana_cli.output import print_json_array, print_lines, say
from pramana_cli.views.search import in_batches, unknown_name
from pramana_cli.views.terminal.listing import list_lines
from pramana_cli.views.terminal.screen import Screen
from pramana_exporter.settings import Settings
from pramana_exporter.store import Filter, Summary

_AT_A_TERMINAL = 100  # with more, the newest would scroll out of sight


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@filters()
def command(wanted: Filter, as_json: bool) -> None:
    """List traces, newest first."""
    screen = Screen.of_stdout()
    with current_store() as store:
        if as_json:
            print_json_array(list(map(describe, batch)) for batch in in_batches(store, wanted))
            return
        found = chain.from_iterable(in_batches(store, wanted))
        most = _AT_A_TERMINAL if screen.width and not wanted.limit else None
        if first := next(found, None):
            print_lines(list_lines(islice(chain([first], found), most), screen))
            if next(found, None):
                say(f"these are the newest {most}: --limit N or a pipe shows more")
        elif store.find(Filter(limit=1)):
            say(": ".join(filter(None, ["no trace matches", unknown_name(store, wanted)])))
        else:
            location = Settings.from_environment().store
            where = location if isinstance(location, Path) else "PostgreSQL"
            say(f"no trace yet in {where}: record one with `pramana record -- python agent.py`")


def describe(summary: Summary) -> dict[str, object]:
    return {
        "id": summary.id,
        "name": summary.name,
        "started": datetime.fromtimestamp(summary.started / 1e9, UTC),
        "status": summary.status,
        "steps": summary.steps,
        "otel_trace_id": summary.otel_trace_id,
        "input_tokens": summary.input_tokens,
        "output_tokens": summary.output_tokens,
        "erased": bool(summary.erased),
    }
