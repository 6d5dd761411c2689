import click

from pramana_cli.options.selection import current_store
from pramana_cli.output import print_lines
from pramana_cli.views.as_json import json_lines
from pramana_cli.views.family import gather
from pramana_cli.views.terminal.agents import agent_lines
from pramana_cli.views.terminal.conversation import conversation_lines
from pramana_cli.views.terminal.decisions import decision_lines
from pramana_cli.views.terminal.header import header_lines
from pramana_cli.views.terminal.screen import Screen
from pramana_cli.views.terminal.timeline import timeline_lines
from pramana_proto.trace import read_trace
from pramana_replayer.traces.refs import resolve

VIEWS = {
    "decisions": decision_lines,
    "conversation": conversation_lines,
    "timeline": timeline_lines,
    "agents": agent_lines,
}


@click.command("show")
@click.argument("ref", default="last")
@click.option("--view", type=click.Choice(list(VIEWS), case_sensitive=False), default="decisions", show_default=True)
@click.option("--full", is_flag=True, help="Wrap long values instead of cutting them at the terminal's edge.")
@click.option("--json", "wants_json", is_flag=True, help="Print every decision, with its payloads, as JSON.")
def command(ref: str, view: str, full: bool, wants_json: bool) -> None:
    """Show a trace, with the traces that it started or exchanged messages with.

    REF is a trace id or its first digits, an OTel trace id, a baseline, or `last`, which is the default.
    """
    with current_store() as store:
        family = gather(store, [read_trace(chosen.id, chosen.entries()) for chosen in resolve(store, ref)])
    if wants_json:
        print_lines(json_lines(family))
    else:
        screen = Screen.of_stdout(full=full)
        print_lines(header_lines(family, screen))
        print_lines(VIEWS[view](family, screen))
