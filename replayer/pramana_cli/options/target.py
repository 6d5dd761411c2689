"""The part of a command line that says what to run: `-- COMMAND` or `--entry MODULE:NAME`."""

from typing import Any

import click

from pramana_cli.output import say
from pramana_proto.errors import UsageError
from pramana_replayer.jobs.target import Target

# Options of ours that an agent is unlikely to have too.
_OURS = ("--fail-on", "--strict", "--report", "--ignore-output", "--change-id", "--live-tools", "--max-calls")


class TakesTarget(click.Command):
    """A command whose function gets a `target: Target`. Its own arguments stand before the `--`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        about = "Call this function, or ASGI or WSGI app, with the recorded input."
        self.params.append(click.Option(["--entry"], metavar="MODULE:NAME", default="", help=about))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        _check_place(args[:cut], args[cut + 1 :])
        rest = super().parse_args(ctx, args[:cut])
        entry = ":".join(part.strip() for part in ctx.params.pop("entry").split(":"))
        ctx.params["target"] = Target(tuple(args[cut + 1 :]), entry)
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "(-- COMMAND | --entry MODULE:NAME)"]


def _check_place(own: list[str], program: list[str]) -> None:
    """After the `--` an option is the program's, and a gate that stands there would let everything pass."""
    before, after = ({word.partition("=")[0] for word in words} for words in (own, program))
    for option in _OURS:
        if option in after - before:
            said = f"{option} stands after the `--`, so it goes to the program: put it before, if it is for Pramana"
            if option == "--fail-on":
                raise UsageError(said)
            say(f"pramana: {said}")
