"""What each kind of span is about. The same object serves many spans, so its fields are serialised only once."""

from functools import lru_cache
from typing import Any

from pramana_proto.reads import Site
from pramana_proto.span import About
from pramana_proto.words import NESTED_RUN, Event, Kind, Outcome, RunKind

READS, OUTPUT = About(Event.READS), About(Event.OUTPUT)


@lru_cache(maxsize=256)
def opening(process: About, kind: RunKind, name: str, link: str, site: Site) -> About:
    """`process` has the fields of every opening record."""
    return process.adding(kind=kind, name=name, link=link, **_fields_of(site))


@lru_cache(maxsize=256)
def with_credentials(about: About, credentials: tuple[str, ...]) -> About:
    return about.adding(credentials=credentials)


@lru_cache(maxsize=1024)
def step(
    kind: Kind, name: str, form: str, lane: str, agent: str, model: str, provider: str, peer: str,
    site: Site, parent: int, read_only: bool, enter: bool, nested_run: bool,
) -> tuple[About, About]:  # fmt: skip
    """Its start, and its end if it returns."""
    both = {"kind": kind, "name": name, "form": form, "lane": lane, "agent": agent}
    if kind is not Kind.TOOL:
        both |= {"model": model, "provider": provider, "peer": peer}
    how = {"parent": parent, "read_only": read_only, "enter": enter, "detail": NESTED_RUN if nested_run else ""}
    return About(Event.START, **both, **how, **_fields_of(site)), About(Event.END, **both, outcome=Outcome.RETURNED)


@lru_cache(maxsize=64)
def end(returned: About, outcome: Outcome, **fields: str) -> About:
    return returned.adding(outcome=outcome, **fields)


@lru_cache(maxsize=64)
def close(outcome: Outcome, detail: str) -> About:
    return About(Event.CLOSE, outcome=outcome, detail=detail)


def _fields_of(site: Site) -> dict[str, Any]:
    return {"module": site.module, "function": site.function, "file": site.file, "line": site.line}
