"""Hands a clock or random read to the run, if it is the application that makes it."""

import sys
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from pramana import context
from pramana.call_site import ASYNCIO, LIBRARY, being_imported, is_importing, read_site, roles
from pramana.context import IMPORTING, Lane, here
from pramana.seam import Mode, Source
from pramana_proto.reads import Site


def reader(frame: FrameType | None, ids: bool = False) -> tuple[Mode, Lane, Site] | None:
    """Who decides a read made from this frame. None lets it pass: a library's own, or one inside a recorded call."""
    site = read_site(frame, ids)
    if site is None or (place := here()) is None:
        return None
    if being_imported and is_importing(frame):
        return (context.process.mode, IMPORTING, site) if context.process and site.file else None
    return None if place.hidden else (place.run.mode, place.lane, site)


def recorded(source: Source, name: str, *, ids: bool = False) -> Callable[[Any], Callable[..., Any]]:
    """Wraps a function whose result is the read. With `ids`, supported frameworks' calls are recorded too."""

    def make(original: Any) -> Callable[..., Any]:
        def read(*args: Any, **kwargs: Any) -> Any:
            frame = sys._getframe().f_back
            # Event loops and HTTP clients read clocks all the time, so they are let through first.
            role = frame and roles.get(id(frame.f_code))
            if role is ASYNCIO or role is LIBRARY or (found := reader(frame, ids)) is None:
                return original(*args, **kwargs)
            mode, lane, site = found
            return mode.read(source, name, lane, site, partial(original, **kwargs) if kwargs else original, *args)

        return read

    return make
