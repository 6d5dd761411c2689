import sys
from pathlib import Path

import click

from pramana_cli.options.evidence import NEW_FILE, authorities
from pramana_cli.options.selection import current_store
from pramana_cli.output import say
from pramana_exporter.evidence.checkpoints import make_checkpoint
from pramana_proto.errors import UsageError
from pramana_proto.keys import read_private_key
from pramana_proto.text import counted
from pramana_proto.timestamps import read_authorities


@click.command("checkpoint")
@click.option("--key", "key_path", metavar="NAME.key", required=True, help="The private key to sign with.")
@click.option("--out", type=NEW_FILE, help="The file to write. Default: checkpoint-NUMBER.json.")
@click.option("--tsa", metavar="URL", help="Ask this RFC 3161 authority for a timestamp. It sees only a digest.")
@authorities
def command(key_path: str, out: Path | None, tsa: str | None, certificates: tuple[Path, ...]) -> None:
    """Sign the head of every trace, so that `pramana audit` can find later changes. Prints the Merkle root."""
    if certificates and tsa is None:
        raise UsageError("--tsa-cert checks the answer of an authority: name one with --tsa")
    key, trusted = read_private_key(key_path), read_authorities(certificates)
    with current_store() as store:
        made = make_checkpoint(store, key, out, tsa, trusted)
    click.echo(made.root)
    lines = [f"not signed in full: {problem}" for problem in (*made.waiting, *made.faults)]
    lines.append(
        f"signed {counted(made.size, 'trace head')}, {made.added} of them new{', with a timestamp' * bool(tsa)}"
    )
    lines.append(f"keep {made.path} where those who can write to the store cannot change it")
    say(*lines)
    if made.faults:
        sys.exit(1)
