"""The part of a command line that says what to run: `-- COMMAND` or `--entry MODULE:NAME`."""

from typing import Any

import click

from pramana_replayer.jobs.target import Target


class TakesTarget(click.Command):
    """A command whose function gets a `target: Target`. Its own arguments stand before the `--`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        about = "Call this function, or ASGI or WSGI app, with the recorded input."
        self.params.append(click.Option(["--entry"], metavar="MODULE:NAME", default="", help=about))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        entry = ":".join(part.strip() for part in ctx.params.pop("entry").split(":"))
        ctx.params["target"] = Target(tuple(args[cut + 1 :]), entry)
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "(-- COMMAND | --entry MODULE:NAME)"]
