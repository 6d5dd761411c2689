from contextlib import closing

import click

from pramana_exporter.destination import open_destination
from pramana_exporter.settings import Settings
from pramana_exporter.spool import backlog, deliver_left_behind


@click.command("flush")
def command() -> None:
    """Deliver what ended processes left in the spool, to PRAMANA_ENDPOINT if it is set and otherwise to the store."""
    settings, count = Settings.from_environment(), 0
    if backlog(settings.spool):
        with closing(open_destination(settings)) as destination:
            count = deliver_left_behind(settings.spool, destination.add)
    click.echo(f"delivered {count} records", err=True)
    if left := backlog(settings.spool):
        click.echo(f"{left} bytes belong to running processes, which deliver them themselves", err=True)
