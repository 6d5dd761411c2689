"""What the OTLP destination needs from either protocol."""

from abc import ABC, abstractmethod

from pramana_exporter.otlp.endpoint import Endpoint
from pramana_proto.errors import UnavailableError

TIMEOUT = 30.0
LONGEST_RESPONSE = 1 << 16


class TooLargeError(UnavailableError):
    """The request may be taken in smaller pieces."""


class RefusedError(UnavailableError):
    """The server objects to these spans, and OTLP forbids sending them again unasked."""


class BusyError(UnavailableError):
    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Transport(ABC):
    """Keeps one connection open between requests."""

    protocol: str
    protocol_error: type[Exception]  # what its library raises for an answer that it cannot read

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def send(self, request: bytes) -> bytes:
        """The serialised response. Any failure is an `UnavailableError`."""
        reused = self._is_connected()
        try:
            return self._exchange(request)
        except (OSError, self.protocol_error) as error:
            self.close()
            if reused and not isinstance(error, TimeoutError):
                return self.send(request)  # the server had closed an idle connection
            unread = f"it broke off, or does not speak {self.protocol} (is PRAMANA_PROTOCOL right?)"
            cause = error if isinstance(error, OSError) and not isinstance(error, ConnectionResetError) else unread
            raise UnavailableError(f"cannot send to {self._endpoint}: {cause}") from error

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _is_connected(self) -> bool: ...

    @abstractmethod
    def _exchange(self, request: bytes) -> bytes:
        """Connects if need be."""
