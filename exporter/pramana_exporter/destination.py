"""Where the spool is delivered to."""

from typing import Protocol

from pramana_exporter.settings import Settings


class Destination(Protocol):
    def add(self, entries: list[bytes]) -> object:
        """Return only once the serialised entries are safe. They may be given again after an error."""

    def close(self) -> None: ...


def open_destination(settings: Settings) -> Destination:
    from pramana_exporter.store import open_store

    return open_store(settings.store, create=True)
