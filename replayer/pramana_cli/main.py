"""The `pramana` command. Each subcommand is imported only when it is used."""

import codecs
import io
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from pramana_proto.errors import PramanaError, UsageError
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
# What people type for a command that has another name.
_MEANT = {
    **dict.fromkeys(("list", "ls", "traces"), "pramana trace list"),
    **{name: f"pramana trace {name}" for name in ("show", "delete", "erase")},
    **dict.fromkeys(("diff", "compare"), "pramana model-diff"),
    "run": "pramana record",
    "verify": "pramana-verify",
    "help": "pramana --help",
    "version": "pramana --version",
}
_DRAWN = str.maketrans("█▒░·│├┤─╌▶◀↩●…×→", "#=~.|||--><<*~x>")  # noqa: RUF001


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"pramana_cli.commands.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            known = {name: f"pramana {name}" for name in COMMANDS} | _MEANT
            close = get_close_matches(args[0].lower(), known, 1)
            advice = f"did you mean `{known[close[0]]}`?" if close else "see `pramana --help`"
            raise UsageError(f"there is no command {args[0]!r}: {advice}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pramana-otel")
def pramana() -> None:
    """A flight recorder for AI agents: record, replay, compare, prove."""


def main() -> None:
    _prepare_stdout()
    try:
        sys.exit(pramana(prog_name="pramana", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        sys.exit(error.exit_code)
    except click.UsageError as error:
        where = error.ctx.command_path if error.ctx else "pramana"
        _fail(f"{error.format_message()} (see `{where} --help`)", error.exit_code)
    except click.Abort:
        _fail("interrupted", 1)
    except PramanaError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
        sys.stdout = None  # it may be what failed, and Python would report that again on its way out
        _fail(f"{where}{error.strerror or error}", 2)


def _fail(message: str, exit_code: int) -> NoReturn:
    click.echo(f"pramana: {inert(message)}", err=True)
    sys.exit(exit_code)


def _prepare_stdout() -> None:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - it was closed, as by `>&-`
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("pramana", _writable)
        # PYTHONUNBUFFERED would cost a system call for each line.
        sys.stdout.reconfigure(errors="pramana", write_through=False)


def _writable(error: UnicodeError) -> tuple[str, int]:
    """What the locale cannot write: a drawing gets the nearest ASCII, and recorded text an escape."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_DRAWN)
    return text.encode("ascii", "backslashreplace").decode(), error.end
