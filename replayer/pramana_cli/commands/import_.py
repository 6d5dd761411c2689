from pathlib import Path

import click

from pramana_cli.options.evidence import PATH, pubkeys
from pramana_cli.options.selection import current_store
from pramana_cli.output import say
from pramana_exporter.evidence.imports import import_bundle, verified
from pramana_proto.keys import read_public_keys
from pramana_proto.text import one_line
from pramana_proto.verify import Trust


@click.command("import")
@click.argument("bundle", type=PATH)
@pubkeys
def command(bundle: Path, pubkeys: tuple[str, ...]) -> None:
    """Verify a bundle and add its traces, or its comparison, to the store. Prints their ids."""
    with bundle.open("rb") as file:
        found = verified(file, Trust(read_public_keys(pubkeys)))
        with current_store(create=True) as store:
            results = import_bundle(store, file, found)
    for result in results:
        click.echo(one_line(result.id))
        if result.skipped:
            say(f"{result.id} was not imported: {result.skipped}")
    added = sum(not result.skipped for result in results)
    say(f"imported {added} of {len(results)}, signed by the key {found.key_id}")
