"""The `pramana` command. Each subcommand is imported only when it is used."""

import io
import os
import sys
from importlib import import_module

import click

from pramana_proto.errors import PramanaError
from pramana_proto.text import inert

# Each is `command` in the module of that name under `pramana_cli.commands`.
COMMANDS = {
    "record": "Run a command with recording on.",
    "trace": "List, show, delete and erase traces.",
    "replay": "Run an agent again, offline, from its traces.",
    "model-diff": "Show which decisions a model or prompt change moves.",
    "baseline": "Name a set of traces.",
    "rebaseline": "Record a baseline again and move its name.",
    "ui": "Browse traces and comparisons in a local web page.",
    "serve": "Receive decision spans over OTLP.",
    "flush": "Deliver what ended processes left in the spool.",
    "prune": "Delete old traces, sparing baselines.",
    "keys": "Make and publish signing keys.",
    "export": "Export signed evidence.",
    "import": "Verify a bundle and add its traces to the store.",
    "checkpoint": "Sign the present state of the store.",
    "audit": "Check the store, also against an earlier checkpoint.",
    "doctor": "Check the installation, or whether a trace will replay.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"pramana_cli.commands.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pramana-otel")
def pramana() -> None:
    """A flight recorder for AI agents: record, replay, compare, prove."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Recorded text may hold what the locale cannot write, and PYTHONUNBUFFERED would cost a system call a line.
        sys.stdout.reconfigure(errors="backslashreplace", write_through=False)
    try:
        sys.exit(pramana(prog_name="pramana", standalone_mode=False))
    except click.ClickException as error:
        message = error.format_message()  # for a group with no arguments, its help
        click.echo(message if message.startswith("Usage:") else f"pramana: {inert(message)}", err=True)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit("pramana: interrupted")
    except PramanaError as error:
        click.echo(f"pramana: {inert(str(error))}", err=True)
        sys.exit(error.exit_code)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
        click.echo(f"pramana: {inert(where)}{error.strerror or error}", err=True)
        sys.exit(2)
