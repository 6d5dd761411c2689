import secrets
import socket
from contextlib import suppress

import click
import uvicorn

from pramana_cli.options.selection import current_store
from pramana_cli.output import say
from pramana_cli.web.app import application
from pramana_proto.errors import UsageError


@click.command("ui")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. Any free one by default.")
@click.option("--open", "launch", is_flag=True, help="Open the page in a browser.")
def command(port: int, launch: bool) -> None:
    """Browse traces and comparisons in a local, read-only web page.

    The address that it prints holds a token, without which nothing is shown.
    """
    current_store().close()  # a store that cannot be used is reported here, and not on every page
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(f"cannot listen on port {port}: {error.strerror}. Leave --port out for a free one") from error
    token = secrets.token_hex(16)
    app = application(current_store, token)
    # The access log would hold the token.
    config = uvicorn.Config(app, log_level="warning", access_log=False, lifespan="off", ws="none", proxy_headers=False)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
    with listener, suppress(KeyboardInterrupt):
        click.echo(address)
        say("Open this address in a browser. Ctrl-C stops.")
        if launch:
            click.launch(address)
        uvicorn.Server(config).run([listener])
