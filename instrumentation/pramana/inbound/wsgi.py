"""A WSGI request as a run, which lasts until the server has closed the response."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pramana.context import current, here, one_run
from pramana.inbound.credentials import names_to_keep
from pramana.inbound.request import Request, answering
from pramana_proto.words import RunKind

Environ = dict[str, Any]
App = Callable[[Environ, Any], Any]
_KEPT = ("SCRIPT_NAME", "SERVER_NAME", "SERVER_PORT", "REMOTE_ADDR", "wsgi.url_scheme")


def answer(app: App, environ: Environ, start_response: Any) -> Any:
    if one_run or here() is None:
        return app(environ, start_response)
    return WsgiRequest(environ, start_response, names_to_keep()).call(app)


class WsgiRequest(Request):
    def __init__(self, environ: Environ, start_response: Any, keep: list[str]) -> None:
        self._environ, self._start_response = environ, start_response
        head = {
            "method": environ.get("REQUEST_METHOD", "GET"),
            "path": environ.get("PATH_INFO", ""),
            "query": environ.get("QUERY_STRING", ""),
            "http_version": environ.get("SERVER_PROTOCOL", "HTTP/1.1").rpartition("/")[2],
            "environ": {key: environ[key] for key in _KEPT if key in environ},
        }
        headers = [
            (key.removeprefix("HTTP_").replace("_", "-").lower(), str(value))
            for key, value in environ.items()
            if key.startswith("HTTP_") or (value and key in ("CONTENT_TYPE", "CONTENT_LENGTH"))
        ]
        super().__init__(RunKind.WSGI, head, dict(headers).items(), keep)
        self.error: BaseException | None = None

    def call(self, app: App) -> Any:
        if "wsgi.input" in self._environ:
            self._environ["wsgi.input"] = _Input(self._environ["wsgi.input"], self)
        try:
            result = self.inside(app, self._environ, self.start_response)
        except BaseException:
            self.end()
            raise
        # Servers look at these types: a list gives them the length, and their own file wrapper is sent by the kernel.
        if type(result) in (list, tuple):
            for piece in result:
                self.sent.add(piece)
        elif self.traced or type(result) is not self._environ.get("wsgi.file_wrapper"):
            return _Response(result, self)
        self.end()
        return result

    def inside(self, function: Callable[..., Any], *args: Any) -> Any:
        tokens = current.set(self.place), answering.set(self)
        try:
            return function(*args)
        except StopIteration:
            raise
        except BaseException as error:
            self.error = self.error or error
            raise
        finally:
            self.place = current.get() or self.place  # it may be inside `pramana.agent` as it yields
            current.reset(tokens[0])
            answering.reset(tokens[1])

    def end(self) -> None:
        if not self.run.ended:
            if wait := self.last_wait():
                wait.wait()
            self.raised(self.error) if self.error else self.returned(None)

    def route(self) -> str:
        rule = getattr(self._environ.get("werkzeug.request"), "url_rule", None)
        return self.named_route or str(rule or getattr(self._environ.get("bottle.route"), "rule", ""))

    def start_response(self, status: str, headers: Any, *args: Any, **kwargs: Any) -> Callable[[bytes], Any]:
        write = self._start_response(status, headers, *args, **kwargs)
        self.named_route = self.route()  # Flask forgets it before a streamed response is read
        self.responded(int(status[:3]) if status[:3].isdecimal() else 0, headers)

        def tee(piece: bytes) -> Any:
            self.sent.add(piece)
            return write(piece)

        return tee


class _Response:
    def __init__(self, result: Any, request: WsgiRequest) -> None:
        self._result, self._request = result, request
        self._pieces: Iterator[bytes] | None = None
        self._given: int | None = 0  # None once they are exhausted

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        request, given, self._given = self._request, self._given or 0, None
        if self._pieces is None:
            self._pieces = request.inside(iter, self._result)
        piece: bytes = request.inside(next, self._pieces)
        request.sent.add(piece)
        self._given = given + 1
        return piece

    def close(self) -> None:
        try:
            if hasattr(self._result, "close"):
                self._request.inside(self._result.close)
        finally:
            self._end()

    def _end(self) -> None:
        if self._given is not None:
            self._request.response["cut_after"] = self._given
        self._request.end()

    __del__ = _end  # test clients and some middleware never close a response


class _Input:
    """`wsgi.input`, copied as the application reads it."""

    def __init__(self, stream: Any, request: WsgiRequest) -> None:
        self._stream, self._request = stream, request
        length = request.headers.get("content-length", "")
        self._length = int(length) if length.isdecimal() and len(length) < 20 else None

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        if name in ("readinto", "readinto1"):
            return partial(self._read_into, found)
        return partial(self._read_some, found) if name == "read1" else found

    def read(self, *args: Any, **kwargs: Any) -> Any:
        self._request.asking = True
        data, size = self._stream.read(*args, **kwargs), _size(args, kwargs)
        return self._copied(data, at_end=size < 0 or (size and not data))

    def readline(self, *args: Any, **kwargs: Any) -> Any:
        return self._read_some(self._stream.readline, *args, **kwargs)

    def readlines(self, *args: Any, **kwargs: Any) -> Any:
        lines = self._stream.readlines(*args, **kwargs)
        self._copied(b"".join(lines), at_end=not (lines and _size(args, kwargs) > 0))
        return lines

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def _read_some(self, read: Callable[..., bytes], *args: Any, **kwargs: Any) -> bytes:
        self._request.asking = True
        data = read(*args, **kwargs)
        return self._copied(data, at_end=not data and _size(args, kwargs))

    def _read_into(self, read: Callable[[Any], Any], buffer: Any) -> Any:
        count = read(buffer)
        self._copied(bytes(buffer[: count or 0]), at_end=count == 0 and len(buffer) > 0)
        return count

    def _copied(self, data: bytes, *, at_end: Any) -> bytes:
        request = self._request
        whole = bool(at_end) if self._length is None else request.received.size + len(data) >= self._length
        request.arrived(data, last=whole)
        request.asking = bool(at_end) and not whole  # the client went away
        return data


def _size(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """That a read was given, under whichever name; -1 for none."""
    size = next(iter((*args, *kwargs.values())), None)
    return -1 if size is None else size
