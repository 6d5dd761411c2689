import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from pramana_cli import consent
from pramana_cli.options.pace import pace_options
from pramana_cli.options.selection import Selection, current_store, selection_options
from pramana_cli.options.target import TakesTarget
from pramana_cli.output import say
from pramana_cli.progress import running
from pramana_cli.reports import comparison_files, comparison_terminal, files
from pramana_replayer.compare import gate
from pramana_replayer.compare.comparing import Comparer
from pramana_replayer.compare.comparison import Options
from pramana_replayer.compare.judging.wording import ignore_rule
from pramana_replayer.compare.live.sandbox import allowed_host
from pramana_replayer.compare.survey import survey_of
from pramana_replayer.compare.swap import swaps
from pramana_replayer.jobs.corpus import Pace
from pramana_replayer.jobs.target import Target
from pramana_replayer.traces.companions import standing_alone


@click.command("model-diff", cls=TakesTarget)
@click.option("--model", "models", metavar="[OLD=]NEW", multiple=True, help="Swap the model; may repeat.")
@click.option("--change-id", metavar="ID", default="", help="What is being approved, such as a pull request.")
@click.option("--ignore", metavar="TOOL.ARG", multiple=True, help="A free-text argument that is no decision.")
@click.option("--fail-on", metavar="OUTCOME", multiple=True, help="`behavioural` exits 5 on any standing finding.")
@click.option("--live-tools", is_flag=True, help="Run tools for real, with the network open.")
@click.option("--yes", is_flag=True, help="Confirm --live-tools without a prompt.")
@click.option("--allow-host", "hosts", metavar="HOST[:PORT]", multiple=True, help="Let the sandbox reach this host.")
@click.option("--control-runs", metavar="N", type=click.IntRange(0, 100), default=1, help="For each flagged step (1).")
@click.option("--max-calls", metavar="N", type=click.IntRange(min=1), help="Model calls in all, controls included.")
@files.report_option
@pace_options(timeout="15m")
@selection_options("--recorded-model")
def command(
    selection: Selection,
    models: tuple[str, ...],
    change_id: str,
    ignore: tuple[str, ...],
    fail_on: tuple[str, ...],
    live_tools: bool,
    yes: bool,
    hosts: tuple[str, ...],
    control_runs: int,
    max_calls: int | None,
    reports: tuple[Path, ...],
    pace: Pace,
    target: Target,
) -> None:
    """Run an agent against its traces with the model live, and show which decisions moved.

    Tools are served from the recording and the network is closed to all but model calls, unless you say otherwise.
    """
    options = Options(
        ignore=tuple(ignore_rule(rule) for given in ignore for rule in given.split(",")),
        allow_hosts=tuple(allowed_host(host) for given in hosts for host in given.split(",")),
        control_runs=control_runs,
        max_calls=max_calls,
        fail_on=tuple(gate.outcome_named(word) for given in fail_on for word in given.split(",")),
        shard=pace.shard,
    )
    with ExitStack() as stack:
        named = selection.of(stack.enter_context(current_store()))
        whole = standing_alone(named, target.entry)
        chosen = pace.share(whole)
        survey = survey_of(chosen)
        used = survey_of(whole) if models and len(chosen) < len(whole) else survey  # every shard takes the same swaps
        options = replace(options, models=swaps(models, used.generating, used.other_models))
        named_alone = selection.is_one_ref and len(whole) == 1
        live = consent.runs_tools(survey, named_alone=named_alone, live_tools=live_tools, yes=yes)
        options = replace(options, live_tools=live)
        store = stack.enter_context(current_store(create=True))
        say(*consent.notice(survey, options), "")
        with running(pace, len(chosen)) as corpus:
            comparer = Comparer(corpus, target, options, frozenset(one.id for one in named), len(whole) == 1)
            comparison = comparer.compare_all(chosen, store, change_id.strip())
            files.write(reports, comparison_files.FORMATS, comparison)
        click.echo("\n".join(comparison_terminal.lines(comparison)), err=True)
        sys.exit(gate.exit_code(comparison, interrupted=corpus.interrupted))
