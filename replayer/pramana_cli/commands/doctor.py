import sys
from collections.abc import Iterable

import click

from pramana_cli.options.selection import current_store
from pramana_exporter.settings import Settings
from pramana_proto.text import one_line
from pramana_replayer.checks import Check, Level
from pramana_replayer.checks.installation import installation
from pramana_replayer.checks.replayability import replayability
from pramana_replayer.checks.storage import storage
from pramana_replayer.traces.refs import resolve

_COLOURS = {Level.OK: "green", Level.NOTE: "yellow", Level.FAIL: "red"}


@click.command("doctor")
@click.argument("ref", required=False)
def command(ref: str | None) -> None:
    """Check the installation and its settings. With REF, say whether a trace will replay, and what to change.

    Exits 1 if a check fails. A note is no failure.
    """
    if ref is None:
        sys.exit(_show(installation()) | _show(storage(Settings.from_environment())))
    failed = 0
    with current_store() as store:
        for selected in resolve(store, ref):
            trace = selected.load()[0]
            click.secho(one_line(f"{trace.id} {trace.open.name}"), bold=True)
            failed |= _show(replayability(trace, selected.baseline or trace.id[:12]))
    sys.exit(failed)


def _show(checks: Iterable[Check]) -> int:
    failed = 0
    for level, topic, text in checks:
        click.echo(f"{click.style(f'{level:4}', fg=_COLOURS[level])}  {topic:13}  {one_line(text, 2000)}")
        failed |= level is Level.FAIL
    return failed
