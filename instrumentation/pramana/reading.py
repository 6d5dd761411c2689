"""Hands a clock or random read to the run, if it is the application that makes it."""

from collections.abc import Callable
from functools import partial
from sys import _getframe
from typing import Any

from pramana import context
from pramana.call_site import Roles, being_imported, is_importing, never_reading, read_site, sites
from pramana.context import IMPORTING, Lane, here
from pramana.seam import Mode, Source
from pramana_proto.reads import Site


def reader(depth: int = 1, also: Roles = ()) -> tuple[Mode, Lane, Site] | None:
    """Who decides a read made by the code that is `depth` calls above the caller.

    None lets it pass: a library's own, or one inside a recorded call.
    """
    try:
        frame = _getframe(depth + 1)
    except ValueError:  # no Python code made it, as when it is itself an exit handler
        return None
    # Event loops and HTTP clients read clocks all the time, so they are let through first.
    if (code := id(frame.f_code)) in never_reading:
        return None
    if (site := sites.get(code + frame.f_lasti) or read_site(frame, also)) is None or (place := here()) is None:
        return None
    if being_imported and is_importing(frame):
        return (context.process.mode, IMPORTING, site) if context.process and site.file else None
    return None if place.hidden else (place.run.mode, place.lane, site)


def recorded(source: Source, name: str, also: Roles = ()) -> Callable[[Any], Callable[..., Any]]:
    """Wraps a function whose result is the read."""

    def make(original: Any) -> Callable[..., Any]:
        def read(*args: Any, **kwargs: Any) -> Any:
            perform = partial(original, *args, **kwargs) if args or kwargs else original
            if (found := reader(1, also)) is None:
                return perform()
            mode, lane, site = found
            return mode.read(source, name, lane, site, perform)

        return read

    return make
