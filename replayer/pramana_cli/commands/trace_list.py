from datetime import UTC, datetime

import click
import orjson

from pramana_cli.selection import current_store, filters
from pramana_cli.text import one_line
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
        click.echo("\n".join([f"{'ID':12}  {'STARTED':19}  {'STATUS':10}  STEPS   TOKENS  NAME", *map(_line, found)]))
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


def _line(summary: Summary) -> str:
    started = datetime.fromtimestamp(summary.started // 10**9).isoformat(" ")
    tokens = summary.input_tokens + summary.output_tokens
    return one_line(f"{summary.id[:12]}  {started}  {summary.status:10}  {summary.steps:5}  {tokens:7}  {summary.name}")
