"""What the OTLP destination needs from either protocol."""

from typing import Protocol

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


class Transport(Protocol):
    def send(self, request: bytes) -> bytes:
        """The serialised response. Any failure is an `UnavailableError`."""

    def close(self) -> None: ...
