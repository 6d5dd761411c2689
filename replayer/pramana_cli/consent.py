"""Whether a command may run tools for real, and the notice of what a comparison is about to do."""

import sys
from collections.abc import Collection, Iterator

import click

from pramana_proto.errors import UsageError
from pramana_proto.text import counted, one_line
from pramana_replayer.compare.comparison import Options
from pramana_replayer.compare.survey import Survey


def runs_tools(survey: Survey, *, named_alone: bool, live_tools: bool, yes: bool) -> bool:
    """`--yes` only confirms `--live-tools`: a nightly job that happens to select one trace must not run any."""
    calls = f"{counted(survey.tool_calls.total(), 'tool call')} ({_names(survey.tool_calls)})"
    if not live_tools:
        asks = named_alone and _at_terminal() and not yes and bool(survey.tool_calls)
        return asks and click.confirm(f"This trace made {calls}. Run its tools for real?", err=True)
    if yes:
        return True
    if not _at_terminal():
        raise UsageError("--live-tools runs tools for real, and there is no terminal to ask: add --yes to confirm")
    if not click.confirm(f"Run about {calls} for real, over {counted(survey.traces, 'trace')}?", err=True):
        raise UsageError("nothing was run: leave out --live-tools to compare in the sandbox")
    return True


def confirm_runs(runs: int, tool_calls: int, model_calls: int) -> None:
    calls = f"{counted(tool_calls, 'tool call')} and {counted(model_calls, 'model call')}"
    warning = f"{runs:,} runs will make about {calls} for real"
    if not _at_terminal():
        raise UsageError(f"{warning}, and there is no terminal to ask: add --yes to confirm")
    if not click.confirm(f"{warning}. Go on?", err=True):
        raise UsageError("nothing was run")


def notice(survey: Survey, options: Options) -> Iterator[str]:
    traces, calls = counted(survey.traces, "trace"), counted(survey.tool_calls.total(), "call")
    sites = f"{counted(len(survey.tool_sites), 'tool site')} wrapped"
    spend = survey.outside_tools + survey.inside_tools if options.live_tools else survey.outside_tools
    if options.live_tools:
        yield f"Comparing {traces} with live tools and an open network."
        yield f"  {sites}: about {calls} will run for real."
    else:
        yield f"Comparing {traces} in a sandbox."
        yield f"  {sites}: their {calls} will be served from the recordings, and not run."
    tokens = spend.usage.input_tokens + spend.usage.output_tokens
    controls = f", and up to {options.control_runs} more for each flagged step" * bool(options.control_runs)
    limit = "" if options.max_calls is None else f"; never more than {options.max_calls:,} in all"
    yield f"  Expect about {counted(spend.calls, 'model call')} ({tokens:,} tokens as recorded){controls}{limit}."
    if not options.live_tools:
        yield "  Code that is not wrapped does run. Its network is closed, but it can still write local files."
        if survey.unwrapped:
            yield f"  Models asked for these tools, which left no step of that name: {_names(survey.unwrapped)}."
        if hosts := survey.hosts - {host.rpartition(":")[0] or host for host in options.allow_hosts}:
            yield f"  The recordings reached these hosts outside any tool: {_names(hosts)}."


def _at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _names(names: Collection[str]) -> str:
    return one_line(", ".join(sorted(names))) or "none"
