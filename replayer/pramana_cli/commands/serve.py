import os
from pathlib import Path

import click

from pramana_exporter.receiver.server import Address, Options, Tls, serve
from pramana_exporter.settings import Settings
from pramana_proto.errors import UsageError
from pramana_proto.keys import WELL_KNOWN_PATH, key_set, read_public_keys
from pramana_proto.text import inert

# Not OTLP's usual ports, which a Collector on the same machine has taken.
GRPC, HTTP = "127.0.0.1:14317", "127.0.0.1:14318"
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("serve")
@click.option("--grpc", metavar="HOST:PORT", help=f"Listen for OTLP/gRPC. With neither option: {GRPC}.")
@click.option("--http", metavar="HOST:PORT", help=f"Listen for OTLP/HTTP, /healthz and /metrics. With neither: {HTTP}.")
@click.option("--token-file", type=_FILE, help="The bearer token that senders must give, in place of PRAMANA_TOKEN.")
@click.option("--tls-cert", type=_FILE, help="Serve TLS with this certificate chain (PEM).")
@click.option("--tls-key", type=_FILE, help="The certificate's private key (PEM).")
@click.option("--keys", type=_FILE, multiple=True, help=f"Publish these public keys at {WELL_KNOWN_PATH}.")
def command(
    grpc: str | None,
    http: str | None,
    token_file: Path | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    keys: tuple[Path, ...],
) -> None:
    """Receive decision spans over OTLP into PRAMANA_STORE. Any address but loopback needs a token."""
    if grpc is None and http is None:
        grpc, http = GRPC, HTTP
    if bool(tls_cert) != bool(tls_key):
        raise UsageError("--tls-cert and --tls-key go together")
    token = os.environ.get("PRAMANA_TOKEN", "").strip()
    if token_file and not (token := token_file.read_text("utf-8-sig", "replace").strip()):
        raise UsageError(f"{token_file} is empty: it must hold the token")
    options = Options(
        store=Settings.from_environment().store,
        grpc=None if grpc is None else Address.parse(grpc),
        http=None if http is None else Address.parse(http),
        token=token,
        tls=Tls(tls_cert, tls_key) if tls_cert and tls_key else None,
        key_set=key_set(read_public_keys(keys)) if keys else None,
    )
    serve(options, lambda message: click.echo(f"pramana: {inert(message)}", err=True))
