import sys
from collections import Counter
from pathlib import Path

import click

from pramana_cli.options.pace import pace_options
from pramana_cli.options.selection import Selection, current_store, selection_options
from pramana_cli.options.target import TakesTarget
from pramana_cli.output import say
from pramana_cli.progress import running
from pramana_cli.reports import files, replay_files, replay_report
from pramana_proto.text import counted
from pramana_replayer.jobs.corpus import Pace
from pramana_replayer.jobs.target import Target
from pramana_replayer.replay.replaying import Replayer
from pramana_replayer.replay.results import Results, cause
from pramana_replayer.replay.verdicts import Replayed, Verdict
from pramana_replayer.traces.companions import standing_alone

_IN_FULL = 3  # traces with the same cause
_LAST_WORDS = 8  # lines of a program's output


@click.command("replay", cls=TakesTarget)
@click.option("--strict", is_flag=True, help="Fail on `equivalent` too.")
@click.option("--ignore-output", is_flag=True, help="Do not compare what a script prints.")
@files.report_option
@pace_options()
@selection_options()
def command(
    selection: Selection,
    strict: bool,
    ignore_output: bool,
    reports: tuple[Path, ...],
    pace: Pace,
    target: Target,
) -> None:
    """Run an agent again from its traces: offline, with no API key, and with no tool run.

    REF is a trace id or its first digits, an OTel trace id, a baseline's name or file, or `last`.
    """
    with current_store() as store:
        named = selection.of(store)
        whole = standing_alone(named, target.entry)
        if along := len(named) - len(whole):
            say(f"{counted(along, 'trace')} of child processes or start-up will be replayed as part of the others")
        chosen, alone = pace.share(whole), len(whole) == 1
        seen = Counter[str]()
        changed: dict[str, None] = {}  # baselines
        with Results(len(chosen), strict=strict) as results:
            with running(pace, len(chosen)) as corpus:
                for place, replayed in Replayer(corpus, target, ignore_output, alone).replay_all(chosen):
                    results.add(place, replayed)
                    if alone or replayed.verdict is not Verdict.EXACT:
                        said = [*replay_report.lines(replayed), *_last_words(replayed)]
                        seen[cause(replayed)] += 1
                        say(*(said if seen[cause(replayed)] <= _IN_FULL else said[:1]))
                    if replayed.verdict is Verdict.DIVERGED and replayed.divergences[0].decision:
                        changed[chosen[place].baseline] = None
                files.write(reports, replay_files.FORMATS, results)
            if results.counts.total() != 1 or not alone:
                say(*replay_report.summary(results))
            say(*replay_report.remedies(changed, target))
            sys.exit(results.exit_code)


def _last_words(replayed: Replayed) -> list[str]:
    """Where the program crashed or stopped, they are what explains it."""
    explained = replayed.verdict is not Verdict.DIVERGED or replayed.divergences[0].path
    return [] if explained else [f"  | {line}" for line in replay_report.output_lines(replayed)[-_LAST_WORDS:]]
