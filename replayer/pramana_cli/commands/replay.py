import sys
from pathlib import Path

import click

from pramana_cli.reports import replay_report
from pramana_cli.selection import current_store, filters
from pramana_cli.targets import TakesTarget
from pramana_exporter.store import Filter
from pramana_replayer.refs import select
from pramana_replayer.replaying import Options, replay
from pramana_replayer.target import Target


@click.command("replay", cls=TakesTarget)
@click.argument("refs", metavar="REF...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every trace in the store.")
@click.option("--strict", is_flag=True, help="Fail on `equivalent` too.")
@click.option("--ignore-output", is_flag=True, help="Do not compare what a script prints.")
@click.option("--report", "reports", multiple=True, type=click.Path(path_type=Path), help="Write a report; may repeat.")
@filters()
def command(
    refs: tuple[str, ...],
    everything: bool,
    strict: bool,
    ignore_output: bool,
    reports: tuple[Path, ...],
    wanted: Filter,
    target: Target,
) -> None:
    """Run an agent again from its traces: offline, with no API key, and with no tool run."""
    results = []
    with current_store() as store:
        chosen = select(store, refs, wanted, everything=everything)
        options = Options(ignore_output, pass_through=len(chosen) == 1, timeout=300)
        for selected in chosen:
            results.append(replay(selected, store, target, options))
            click.echo(replay_report.text(results[-1], target), err=True)
    for path in reports:
        path.write_bytes((replay_report.as_html if path.suffix.lower() == ".html" else replay_report.as_json)(results))
    codes = {result.exit_code(strict=strict) for result in results}
    sys.exit(1 if 1 in codes else max(codes))
