"""Where the spool is delivered to."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Protocol

from pramana_exporter.settings import Settings


class Destination(Protocol):
    def add(self, entries: list[bytes]) -> object:
        """Return only once the serialised entries are safe. They may be given again after an error."""

    def close(self) -> None: ...


def load_destination(
    settings: Settings, on_progress: Callable[[], None] = lambda: None, *, frugal: bool = False
) -> Callable[[], Destination]:
    """Import what the destination needs, and return how to connect to it.

    An endpoint may take one batch in many requests, and `on_progress` hears of each.
    """
    if not settings.endpoint:
        from pramana_exporter.store import open_store

        if settings.is_remote:
            with suppress(ImportError):  # `open_store` says what to install
                import_module("pramana_exporter.store.postgres")
        return partial(open_store, settings.store, create=True, frugal=frugal)

    from pramana_exporter.otlp.destination import OtlpDestination
    from pramana_exporter.otlp.endpoint import Endpoint

    endpoint = Endpoint.of(settings)
    import_module("encodings.idna")  # which connecting would import
    if endpoint.grpc:
        from pramana_exporter.otlp.over_grpc import GrpcTransport

        return partial(OtlpDestination, endpoint, GrpcTransport, on_progress)
    from pramana_exporter.otlp.over_http import HttpTransport

    return partial(OtlpDestination, endpoint, HttpTransport, on_progress)


def open_destination(settings: Settings) -> Destination:
    return load_destination(settings)()
