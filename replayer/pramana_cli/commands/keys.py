from pathlib import Path

import click

from pramana_cli.options.evidence import NEW_FILE
from pramana_cli.output import say
from pramana_exporter.evidence.keys import key_paths, make_key
from pramana_proto.keys import key_id, key_set, read_public_keys

command = click.Group("keys", help="Make and publish signing keys.")


@command.command("init")
@click.option("--out", metavar="NAME", type=NEW_FILE, required=True, help="Write NAME.key and NAME.pub.")
def init(out: Path) -> None:
    """Make an Ed25519 key pair. An existing key is never overwritten."""
    private, public = key_paths(out)
    key = make_key(private, public)
    say(f"wrote {private}, to keep secret, and {public}, for whoever verifies")
    say(f"key id {key_id(key)}")


@command.command("publish")
@click.argument("sources", metavar="NAME.pub...", nargs=-1, required=True)
@click.option("--hex", "as_hex", is_flag=True, help="Print each raw key in hex, as pramana-verify 0.0.8 takes it.")
def publish(sources: tuple[str, ...], as_hex: bool) -> None:
    """Print the key set to serve at /.well-known/pramana-keys.json, from public keys and earlier sets."""
    keys = read_public_keys(sources)
    if as_hex:
        click.echo("\n".join(key.public_bytes_raw().hex() for key in keys.values()))
    else:
        click.echo(key_set(keys), nl=False)
