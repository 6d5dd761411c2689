"""The options that select traces, and the store that they are selected from."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from pramana_cli.moments import parse_moment
from pramana_cli.views.search import unknown_name
from pramana_exporter.settings import Settings
from pramana_exporter.store import Filter, Store, open_store
from pramana_proto.errors import UsageError
from pramana_replayer.traces.baseline_file import names_a_file
from pramana_replayer.traces.refs import Selected, select

_FILTERS = [
    click.option("--since", metavar="WHEN", help="From this time: 2027-01-31, 'yesterday', 7d."),
    click.option("--until", metavar="WHEN", help="Up to this time."),
    click.option("--name", help="Runs of this name."),
    click.option("--tool", help="Traces that called this tool."),
    click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N."),
]


@dataclass(frozen=True, slots=True)
class Selection:
    refs: tuple[str, ...]
    everything: bool
    wanted: Filter

    @property
    def is_one_ref(self) -> bool:
        return len(self.refs) == 1 and not self.everything and self.wanted == Filter()

    def of(self, store: Store) -> list[Selected]:
        try:
            return select(store, self.refs, self.wanted, everything=self.everything)
        except UsageError as error:
            only_stored = not any(names_a_file(ref.strip()) for ref in self.refs)
            if only_stored and (unknown := unknown_name(store, self.wanted)):
                raise UsageError(f"no trace matches: {unknown}") from error
            raise


def selection_options(model_flag: str = "--model") -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add `REF...`, `--all` and the filters to a command, which gets them as one `selection: Selection`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @click.argument("refs", metavar="REF...", nargs=-1)
        @click.option("--all", "everything", is_flag=True, help="Every trace in the store.")
        @filters(model_flag)
        @functools.wraps(command)
        def with_selection(refs: tuple[str, ...], everything: bool, wanted: Filter, **given: Any) -> Any:
            return command(selection=Selection(refs, everything, wanted), **given)

        return with_selection

    return decorate


def filters(model_flag: str = "--model") -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add the filter options to a command, which gets them as one `wanted: Filter`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def with_filter(since: str | None, until: str | None, **given: Any) -> Any:
            wanted = Filter(
                since=None if since is None else parse_moment(since),
                until=None if until is None else parse_moment(until, end=True),
                model=_text(given.pop("recorded_model")),
                name=_text(given.pop("name")),
                tool=_text(given.pop("tool")),
                limit=given.pop("limit"),
            )
            if wanted.since is not None and wanted.until is not None and wanted.since > wanted.until:
                raise UsageError(f"--since {since} is later than --until {until}")
            return command(wanted=wanted, **given)

        model = click.option(model_flag, "recorded_model", metavar="TEXT", help="Traces that called this model.")
        return functools.reduce(lambda inner, option: option(inner), [model, *reversed(_FILTERS)], with_filter)

    return decorate


def _text(typed: str | None) -> str | None:
    """A terminal in another encoding gives bytes that no database takes."""
    return typed and typed.encode(errors="replace").decode()


def current_store(*, create: bool = False) -> Store:
    """The store that the environment names, with all that waits for it in the spool."""
    settings = Settings.from_environment()
    return open_store(settings.store, create=create, spool=settings.spool)
