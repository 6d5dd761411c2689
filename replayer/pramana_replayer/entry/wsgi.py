"""`--entry` for a WSGI application: hands it the recorded request, and takes as much as the client did."""

import io
import sys
from contextlib import suppress
from itertools import islice
from typing import Any

from pramana.inbound.wsgi import App, WsgiRequest
from pramana_replayer.child.driver import JobDriver
from pramana_replayer.entry.recorded_request import RecordedRequest


def call(app: App, driver: JobDriver) -> None:
    recorded = RecordedRequest.of(driver.trace)
    request = WsgiRequest(_environ(recorded), lambda *_: lambda _: None, recorded.head["kept"])
    with suppress(Exception):  # it is the run's result
        response = request.call(app)
        try:
            for _ in islice(response, recorded.cut_after):
                pass
        finally:
            getattr(response, "close", request.end)()


def _environ(recorded: RecordedRequest) -> dict[str, Any]:
    head = recorded.head
    environ: dict[str, Any] = head["environ"] | {
        "REQUEST_METHOD": head["method"],
        "PATH_INFO": head["path"],
        "QUERY_STRING": head["query"],
        "SERVER_PROTOCOL": f"HTTP/{head['http_version']}",
        "wsgi.version": (1, 0),
        "wsgi.input": _Whole(b"".join(recorded.pieces)) if recorded.whole else _Part(recorded),
        "wsgi.input_terminated": True,
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": False,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }
    for name, value in recorded.headers.items():
        key = name.upper().replace("-", "_")
        environ[key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"] = value
    return environ


class _Whole(io.BytesIO):
    """It takes a size by keyword, as gunicorn's body does."""

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size)

    def readline(self, size: int | None = -1) -> bytes:
        return super().readline(size)


class _Part(io.RawIOBase):
    """A body that the recording did not read to its end."""

    def __init__(self, recorded: RecordedRequest) -> None:
        self._recorded, self._data = recorded, io.BytesIO(b"".join(recorded.pieces))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._data.readinto(buffer)):
            self._recorded.past_the_end()
        return count
