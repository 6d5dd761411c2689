from contextlib import closing
from functools import partial

import click

from pramana_cli.output import say
from pramana_exporter.destination import Destination, open_destination
from pramana_exporter.otlp.transport import RefusedError
from pramana_exporter.settings import Settings
from pramana_exporter.spool import FILE_SIZE, REFUSED, backlog, deliver_left_behind, set_aside


@click.command("flush")
def command() -> None:
    """Deliver what ended processes left in the spool, to PRAMANA_ENDPOINT if it is set and otherwise to the store."""
    settings, count = Settings.from_environment(), 0
    refused: list[tuple[int, RefusedError]] = []

    def deliver(destination: Destination, entries: list[bytes]) -> None:
        try:
            destination.add(entries)
        except RefusedError as error:
            set_aside(settings.spool, entries)
            refused.append((len(entries), error))

    if folders := [folder for folder in (settings.spool / REFUSED, settings.spool) if backlog(folder)]:
        with closing(open_destination(settings)) as destination:
            for folder in folders:
                count += deliver_left_behind(folder, partial(deliver, destination), batch_size=FILE_SIZE)
    kept = sum(number for number, _ in refused)
    place = "PRAMANA_ENDPOINT" if settings.endpoint else "PostgreSQL" if settings.is_remote else settings.store
    say(f"delivered {count - kept} records" + (f" to {place}" if count > kept else ""))
    if left := backlog(settings.spool):
        say(f"{left} bytes belong to running processes, which deliver them themselves")
    if refused:
        raise RefusedError(f"{refused[0][1]}. {kept} records are kept in {settings.spool / REFUSED}")
