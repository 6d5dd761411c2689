"""The progress of a command that runs a corpus."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

from pramana_cli.output import say
from pramana_replayer.jobs.corpus import Corpus, Pace

_SIGN_OF_LIFE = 30  # seconds between lines of progress in a log


@contextmanager
def running(pace: Pace, total: int) -> Iterator[Corpus]:
    """A corpus with a progress bar, above which `sys.stderr` goes on scrolling. A log gets a line now and then."""
    with ExitStack() as stack:
        advance = stack.enter_context(_bar(total)) if total > 1 and sys.stderr.isatty() else _lines(total)
        yield stack.enter_context(Corpus(pace, advance))


@contextmanager
def _bar(total: int) -> Iterator[Callable[[], object]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), "traces", TimeRemainingColumn()
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as progress:
        yield functools.partial(progress.advance, progress.add_task("", total=total))


def _lines(total: int) -> Callable[[], object]:
    done, last = 0, monotonic()

    def advance() -> None:
        nonlocal done, last
        done += 1
        if done < total and monotonic() - last > _SIGN_OF_LIFE:
            last = monotonic()
            say(f"{done:,} of {total:,} traces done")

    return advance
