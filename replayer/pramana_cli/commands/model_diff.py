import sys
from dataclasses import replace
from pathlib import Path

import click

from pramana_cli import consent
from pramana_cli.reports import comparison_files, comparison_terminal
from pramana_cli.selection import current_store, filters
from pramana_cli.targets import TakesTarget
from pramana_exporter.store import Filter
from pramana_replayer.compare import gate
from pramana_replayer.compare.comparing import compare_all
from pramana_replayer.compare.comparison import Options
from pramana_replayer.compare.sandbox import allowed_host
from pramana_replayer.compare.survey import survey_of
from pramana_replayer.compare.swap import swaps
from pramana_replayer.compare.wording import ignore_rule
from pramana_replayer.refs import select
from pramana_replayer.target import Target


@click.command("model-diff", cls=TakesTarget)
@click.argument("refs", metavar="REF...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every trace in the store.")
@click.option("--model", "models", metavar="[OLD=]NEW", multiple=True, help="Swap the model; may repeat.")
@click.option("--change-id", metavar="ID", default="", help="What is being approved, such as a pull request.")
@click.option("--ignore", metavar="TOOL.ARG", multiple=True, help="A free-text argument that is no decision.")
@click.option("--fail-on", metavar="OUTCOME", multiple=True, help="`behavioural` exits 5 on any standing finding.")
@click.option("--live-tools", is_flag=True, help="Run tools for real, with the network open.")
@click.option("--yes", is_flag=True, help="Confirm --live-tools without a prompt.")
@click.option("--allow-host", "hosts", metavar="HOST[:PORT]", multiple=True, help="Let the sandbox reach this host.")
@click.option("--control-runs", metavar="N", type=click.IntRange(0, 100), default=1, help="For each flagged step (1).")
@click.option("--max-calls", metavar="N", type=click.IntRange(min=1), help="Model calls in all, controls included.")
@click.option("--report", "reports", multiple=True, type=click.Path(path_type=Path), help="Write a report; may repeat.")
@filters("--recorded-model")
def command(
    refs: tuple[str, ...],
    everything: bool,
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
    wanted: Filter,
    target: Target,
) -> None:
    """Run an agent against its traces with the model live, and show which decisions moved. No tool runs."""
    options = Options(
        ignore=tuple(ignore_rule(rule) for given in ignore for rule in given.split(",")),
        allow_hosts=tuple(allowed_host(host) for given in hosts for host in given.split(",")),
        control_runs=control_runs,
        max_calls=max_calls,
        fail_on=tuple(gate.outcome_named(word) for given in fail_on for word in given.split(",")),
    )
    for path in reports:
        comparison_files.check(path)
    with current_store() as store:
        select(store, refs, wanted, everything=everything)  # a mistaken ref must not leave a new store behind
    with current_store(create=True) as store:
        chosen = select(store, refs, wanted, everything=everything)
        survey = survey_of(chosen)
        options = replace(options, models=swaps(models, survey.generating, survey.other_models))
        named_alone = len(refs) == len(chosen) == 1 and wanted == Filter()
        live = consent.runs_tools(survey, named_alone=named_alone, live_tools=live_tools, yes=yes)
        options = replace(options, live_tools=live)
        click.echo("\n".join([*consent.notice(survey, options), ""]), err=True)
        comparison, interrupted = compare_all(chosen, store, target, options, change_id.strip())
        click.echo("\n".join(comparison_terminal.lines(comparison)), err=True)
        for path in reports:
            comparison_files.write(path, comparison)
        sys.exit(gate.exit_code(comparison, interrupted=interrupted))
