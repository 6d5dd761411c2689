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
        "wsgi.input": _Body(recorded),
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


class _Body(io.BytesIO):
    """As much as the recording read. It takes a size by keyword, as gunicorn's body does."""

    def __init__(self, recorded: RecordedRequest) -> None:
        super().__init__(b"".join(recorded.pieces))
        self._recorded = recorded

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size is None or size < 0 or (size and not data):
            self._recorded.past_the_end()
        return data

    def readline(self, size: int | None = -1) -> bytes:
        line = super().readline(size)
        if len(line) != size and not line.endswith(b"\n"):
            self._recorded.past_the_end()
        return line

    def __next__(self) -> bytes:
        return io.IOBase.__next__(self)

    # The base classes' own go through the methods above.
    readlines, read1 = io.IOBase.readlines, read  # type: ignore[assignment]
    readinto = readinto1 = io.BufferedIOBase.readinto
