"""Checks where records go: the store, the endpoint and the spool."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from pramana_exporter.destination import open_destination
from pramana_exporter.otlp.destination import OtlpDestination
from pramana_exporter.otlp.endpoint import Endpoint, is_loopback
from pramana_exporter.settings import Settings
from pramana_exporter.spool import ANY, REFUSED, SPOOL_LIMIT, backlog, has_left_behind
from pramana_exporter.store import open_store
from pramana_exporter.store.sqlite import FILE_NAME
from pramana_proto.errors import PramanaError, UnavailableError
from pramana_proto.words import Status
from pramana_replayer.checks import Check, Level

_Look = Callable[[Settings], tuple[Level, str]]


def storage(settings: Settings) -> Iterator[Check]:
    looks: dict[str, _Look] = {"store": _store, "endpoint": _endpoint, "spool": _spool}
    for topic, look in looks.items():
        try:
            level, text = look(settings)
        except (PramanaError, OSError) as error:
            level, text = Level.FAIL, str(error)
        yield Check(level, topic, text)


def _store(settings: Settings) -> tuple[Level, str]:
    folder = settings.store if isinstance(settings.store, Path) else None
    with open_store(settings.store, spool=settings.spool) as store:
        counts = dict(store.database.query("SELECT status, COUNT(*) FROM traces GROUP BY status"))
    held = ", ".join(f"{counts[status]:,} {status}" for status in Status if status in counts)
    text = f"{folder or 'PostgreSQL'}, with " + (f"traces: {held}" if held else "no trace yet")
    if folder and not settings.endpoint:
        _must_be_writable(folder, "PRAMANA_STORE")
    if folder and (file := folder / FILE_NAME).exists() and os.name == "posix" and file.stat().st_mode & 0o077:
        return Level.NOTE, f"{text}; other users may read {FILE_NAME}: chmod 600 it"
    return Level.OK, text


def _endpoint(settings: Settings) -> tuple[Level, str]:
    if not settings.endpoint:
        return Level.OK, "none is set, so decisions go straight to the store"
    endpoint = Endpoint.of(settings)
    with closing(open_destination(settings)) as destination:
        assert isinstance(destination, OtlpDestination)
        destination.probe()
    text = f"{endpoint} takes OTLP over {'gRPC' if endpoint.grpc else 'HTTP'}"
    if endpoint.tls or is_loopback(endpoint.host):
        return Level.OK, text
    return Level.NOTE, f"{text}, without TLS: prompts cross the network in the clear"


def _spool(settings: Settings) -> tuple[Level, str]:
    spool = settings.spool
    _must_be_writable(spool, "PRAMANA_SPOOL")
    waiting, refused = backlog(spool), backlog(spool / REFUSED)
    if waiting >= SPOOL_LIMIT:
        return Level.FAIL, f"{spool} is full, so new traces get gaps: run `pramana flush`"
    if refused:
        return Level.FAIL, f"the destination refused {refused:,} bytes: mend it, then run `pramana flush`"
    if has_left_behind(spool, ANY):
        return Level.NOTE, f"{waiting:,} bytes wait in {spool}, some from ended processes: run `pramana flush`"
    return Level.OK, f"{waiting:,} bytes, which running processes are delivering" if waiting else "no backlog"


def _must_be_writable(folder: Path, variable: str) -> None:
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UnavailableError(f"{nearest} is not a folder that can be written: set {variable} to one")
