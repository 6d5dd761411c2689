import shlex
from datetime import UTC, datetime

import click

from pramana_cli.options.selection import Selection, current_store, selection_options
from pramana_cli.output import print_json, say
from pramana_cli.views.wording import moment
from pramana_exporter.store.baselines import Baselines, Version
from pramana_proto.errors import UsageError
from pramana_proto.text import counted, one_line
from pramana_replayer import baselines
from pramana_replayer.traces.baseline_file import names_a_file
from pramana_replayer.traces.refs import baseline_name, resolve

command = click.Group("baseline", help="Name a set of traces, in the store or as a file for your repository.")
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@command.command("set")
@click.argument("typed", metavar="NAME")
@selection_options()
def set_(typed: str, selection: Selection) -> None:
    """Point NAME at traces. A NAME that ends in .baseline, or has a slash, is a file that holds them."""
    baseline = baselines.checked(typed)
    with current_store() as store:
        selection.of(store)  # a mistaken ref must not leave a new store behind
    with current_store(create=not names_a_file(baseline)) as store:
        named = baselines.move(baseline, selection.of(store), store)
    say(f"baseline {baseline} now has {counted(len(named), 'trace')}")


@command.command("get")
@click.argument("name")
@click.option("--history", is_flag=True, help="Every version of the name, oldest first.")
@_json_option
def get(name: str, history: bool, as_json: bool) -> None:
    """Print the ids of a baseline's traces."""
    with current_store() as store:
        if names_a_file(name.strip()):
            if history:
                raise UsageError(f"a file's history is your repository's: see `git log {shlex.quote(name)}`")
            versions = [Version(name, 0, 0, tuple(selected.id for selected in resolve(store, name)))]
        else:
            versions = Baselines(store).history(baseline_name(name) or "")
    if not versions:
        raise UsageError(f"there is no baseline {name.strip()!r}: see `pramana baseline list`")
    if as_json:
        print_json(list(map(_described, versions)) if history else _described(versions[-1]))
    elif history:
        click.echo("\n".join(f"{v.version}  {moment(v.time)}  {trace}" for v in versions for trace in v.traces))
    else:
        click.echo("\n".join(versions[-1].traces))


@command.command("list")
@_json_option
def list_(as_json: bool) -> None:
    """List the store's baselines."""
    with current_store() as store:
        versions = Baselines(store).all()
    if as_json:
        print_json(list(map(_described, versions)))
    elif not versions:
        say("no baseline yet: name a trace with `pramana baseline set NAME last`")
    else:
        width = max(len(version.name) for version in versions)
        for v in versions:
            traces = v.traces[0] if len(v.traces) == 1 else counted(len(v.traces), "trace")
            click.echo(one_line(f"{v.name:{width}}  version {v.version}  {moment(v.time)}  {traces}", 300))


def _described(version: Version) -> dict[str, object]:
    when = {"version": version.version, "time": datetime.fromtimestamp(version.time / 1e9, UTC)}
    return {"name": version.name, **(when if version.version else {}), "traces": version.traces}
