"""Other outbound traffic is not recorded, only noted by host."""

import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.call_site import printable
from pramana.context import here
from pramana.instrumentors.base import Instrumentor

_resolved: set[object] = set()  # addresses that were noted by name


def note_host(host: Any) -> None:
    """Best effort, and no gap: it may be only telemetry."""
    if threading.get_ident() not in threading._active:  # type: ignore[attr-defined]
        return  # not a thread of the agent's: the shipper reaching its endpoint
    if host and isinstance(host, str | bytes) and (place := here()) and not place.hidden:
        place.run.mode.note("network", printable(host if isinstance(host, str) else host.decode("latin-1")))


def _getaddrinfo(original: Any) -> Callable[..., Any]:
    def getaddrinfo(host: Any, *args: Any, **kwargs: Any) -> Any:
        note_host(host)
        found = original(host, *args, **kwargs)
        if len(_resolved) > 1000:
            _resolved.clear()
        _resolved.update(address[0] for *_, address in found if address[0] != host)
        return found

    return getaddrinfo


def _connect(original: Any) -> Callable[..., Any]:
    def connect(self: Any, address: Any, /) -> Any:
        if isinstance(address, tuple) and address and isinstance(address[0], str) and address[0] not in _resolved:
            note_host(address[0])
        return original(self, address)

    return connect


class SocketInstrumentor(Instrumentor):
    module = "socket"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "getaddrinfo", _getaddrinfo)
        self.wrap(module.socket, "connect", _connect)


INSTRUMENTORS = [SocketInstrumentor]
