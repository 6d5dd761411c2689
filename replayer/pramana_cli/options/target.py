"""The part of a command line that says what to run: `-- COMMAND` or `--entry MODULE:NAME`."""

import os
import re
import shlex
import shutil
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
        ctx.params["target"] = target_of(tuple(args[cut + 1 :]), entry)
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "(-- COMMAND | --entry MODULE:NAME)"]


def target_of(program: tuple[str, ...], entry: str = "") -> Target:
    """No shell reads the program's words, and people type some as if one did."""
    if program and re.match(r"\w+=", program[0]) and not shutil.which(program[0]):
        raise UsageError(f"there is no command {program[0]!r}: set {program[0].partition('=')[0]} before `pramana`")
    for place, given in enumerate(program[:2]):
        first, *more = given.split() or [""]
        is_script = program[0].rpartition(os.sep)[2].startswith("python") and first.endswith(".py")
        starts_well = (is_script and os.path.isfile(first)) if place else shutil.which(first)
        if more and starts_well and not (os.path.exists(given) or shutil.which(given)):
            meant = " ".join(word.strip() if word == given else shlex.quote(word) for word in program)
            raise UsageError(f"{given!r} came as one word: leave out the quotes, as in `-- {meant}`")
    return Target(program, entry)


def _check_place(own: list[str], program: list[str]) -> None:
    """After the `--` an option is the program's, and a gate that stands there would let everything pass."""
    before, after = ({word.partition("=")[0] for word in words} for words in (own, program))
    for option in _OURS:
        if option in after - before:
            said = f"{option} stands after the `--`, so it goes to the program: put it before, if it is for Pramana"
            if option == "--fail-on":
                raise UsageError(said)
            say(f"pramana: {said}")
