import shlex
from datetime import UTC, datetime

import click
import orjson

from pramana_cli.selection import current_store, filters
from pramana_cli.views.wording import counted, moment
from pramana_exporter.store import Filter
from pramana_exporter.store.baselines import Baselines, Version
from pramana_proto.errors import UsageError
from pramana_proto.text import one_line
from pramana_replayer import baselines
from pramana_replayer.traces.baseline_file import names_a_file
from pramana_replayer.traces.refs import baseline_name, resolve, select

command = click.Group("baseline", help="Name a set of traces, in the store or as a file for your repository.")
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@command.command("set")
@click.argument("typed", metavar="NAME")
@click.argument("refs", metavar="REF...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every trace in the store.")
@filters()
def set_(typed: str, refs: tuple[str, ...], everything: bool, wanted: Filter) -> None:
    """Point NAME at traces. A NAME that ends in .baseline, or has a slash, is a file that holds them."""
    baseline = baselines.checked(typed)
    with current_store() as store:
        select(store, refs, wanted, everything=everything)  # a mistaken ref must not leave a new store behind
    with current_store(create=not names_a_file(baseline)) as store:
        named = baselines.move(baseline, select(store, refs, wanted, everything=everything), store)
    click.echo(one_line(f"baseline {baseline} now has {counted(len(named), 'trace')}", 1000), err=True)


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
        _print_json(list(map(_described, versions)) if history else _described(versions[-1]))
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
        _print_json(list(map(_described, versions)))
    elif not versions:
        click.echo("no baseline yet: name a trace with `pramana baseline set NAME last`", err=True)
    width = max((len(version.name) for version in versions), default=0)
    for v in () if as_json else versions:
        traces = v.traces[0] if len(v.traces) == 1 else counted(len(v.traces), "trace")
        click.echo(one_line(f"{v.name:{width}}  version {v.version}  {moment(v.time)}  {traces}", 300))


def _described(version: Version) -> dict[str, object]:
    when = {"version": version.version, "time": datetime.fromtimestamp(version.time / 1e9, UTC)}
    return {"name": version.name, **(when if version.version else {}), "traces": version.traces}


def _print_json(data: object) -> None:
    click.echo(orjson.dumps(data, option=orjson.OPT_INDENT_2))
