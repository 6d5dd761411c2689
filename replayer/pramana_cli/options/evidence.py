"""The options that the evidence commands share."""

import os
from pathlib import Path

import click

from pramana_exporter.evidence.output import names_a_folder


class _Path(click.Path):
    """The shell leaves the ~ in --out=~/evidence as it is."""

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if value == "-":
            self.fail("it takes a file's name, and cannot use a pipe.", param, ctx)
        return Path(os.path.expanduser(str(value)))


class _NewFile(_Path):
    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if names_a_folder(str(value)):
            self.fail(f"{value!r} names a folder: add a name for the file.", param, ctx)
        return super().convert(value, param, ctx)


PATH, NEW_FILE = _Path(), _NewFile()
pubkeys = click.option(
    "--pubkey", "pubkeys", metavar="NAME.pub", multiple=True, help="A public key or key set to trust. May repeat."
)
removal_key = click.option(
    "--key", "key_path", metavar="NAME.key", help="Sign the removal with this key, so that `pramana audit` accepts it."
)
authorities = click.option(
    "--tsa-cert", "certificates", type=PATH, multiple=True, help="Demand a timestamp under this root certificate."
)
