"""How a corpus is run: how many traces at once, which share of them, and for how long."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from pramana_cli.moments import parse_duration
from pramana_proto.errors import UsageError
from pramana_replayer.jobs.corpus import Pace


def pace_options(timeout: str = "5m") -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add them to a command, which gets them as one `pace: Pace`."""
    options = [
        click.option("--jobs", "-j", metavar="N", type=click.IntRange(1, 256), default=1, help="Traces at once (1)."),
        click.option("--shard", metavar="I/N", default="1/1", help="Only the Ith of N parts, for N machines."),
        click.option("--timeout", metavar="TIME", default=timeout, help=f"For each trace ({timeout}); 0 for none."),
        click.option("--no-fork", is_flag=True, help="Start a fresh process for each trace."),
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_pace(jobs: int, shard: str, timeout: str, no_fork: bool, **given: Any) -> Any:
            return command(pace=Pace(jobs, _seconds(timeout), _shard(shard), not no_fork), **given)

        return functools.reduce(lambda inner, option: option(inner), reversed(options), with_pace)

    return decorate


def _seconds(typed: str) -> float | None:
    seconds = parse_duration(typed.strip() + "s" * typed.strip()[-1:].isdigit())
    if seconds is None:
        raise UsageError(f"--timeout takes a time such as 90s or 5m, not {typed!r}")
    return seconds or None


def _shard(typed: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", typed)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard takes I/N with I from 1 to N, such as 2/4, not {typed!r}")
    return int(found[1]), int(found[2])
