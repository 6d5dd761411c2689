import os

import click

from pramana_cli.consent import confirm_runs
from pramana_cli.options.selection import current_store
from pramana_cli.options.target import TakesTarget
from pramana_cli.output import say
from pramana_proto.text import counted
from pramana_replayer import baselines
from pramana_replayer.baselines import rebaselining
from pramana_replayer.jobs.target import Target
from pramana_replayer.traces.baseline_file import names_a_file
from pramana_replayer.traces.refs import Selected, baseline_traces


@click.command("rebaseline", cls=TakesTarget)
@click.argument("name")
@click.option("--yes", is_flag=True, help="Run the tools of several traces for real without a prompt.")
def command(name: str, yes: bool, target: Target) -> None:
    """Record a baseline's runs again, live and each with its recorded input, and move the name or file to them.

    If one fails, nothing is moved. A baseline that does not exist yet is made from one run of COMMAND.
    """
    baseline = baselines.checked(name)
    is_new_file = names_a_file(baseline) and not os.path.exists(os.path.expanduser(baseline))
    with current_store() as store:
        old = [] if is_new_file else baseline_traces(store, baseline) or []
        effects = rebaselining.check(old, target)
        if len(old) > 1 and effects.tool_calls and not yes:
            confirm_runs(len(old), effects.tool_calls, effects.model_calls)
        new = []
        for trace_id in rebaselining.record_again(old, target, current_store):
            say(f"recorded {trace_id}")
            new.append(trace_id)
    with current_store() as store:
        named = baselines.move(baseline, [Selected(trace_id, store) for trace_id in new], store)
    before = f", and had {len(old):,}" * (len(old) not in (0, len(named)))
    say(f"baseline {baseline} now has {counted(len(named), 'trace')}{before}")
