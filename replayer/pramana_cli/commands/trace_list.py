from datetime import UTC, datetime

import click
import orjson

from pramana_cli.selection import current_store, filters
from pramana_cli.views.terminal.listing import list_lines
from pramana_cli.views.terminal.screen import Screen
from pramana_exporter.store import Filter, Summary


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@filters()
def command(wanted: Filter, as_json: bool) -> None:
    """List traces, newest first."""
    with current_store() as store:
        found = store.find(wanted)
    if as_json:
        click.echo(orjson.dumps([describe(summary) for summary in found], option=orjson.OPT_INDENT_2))
    elif found:
        click.echo("\n".join(list_lines(found, Screen.of_stdout())))
    elif wanted == Filter():
        click.echo("no trace yet: record one with `pramana record -- python agent.py`", err=True)
    else:
        click.echo("no trace matches", err=True)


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
