"""The sandbox's network, in the agent's process: closed to all but model calls and the hosts that the user allows."""

import errno
import os
import select
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pramana.context import current
from pramana_proto.errors import UsageError
from pramana_replayer.child import network
from pramana_replayer.compare.live import connector

SENDING = "(a model call of the comparison)"  # as the `tool` of a place, which tasks and threads inherit


def allowed_host(text: str) -> str:
    """`--allow-host` as HOST or HOST:PORT, also from a pasted URL."""
    try:
        parts = urlsplit(text.strip() if "//" in text else f"//{text.strip()}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or any(letter in host for letter in "*, "):
        raise UsageError(f"--allow-host takes one HOST or HOST:PORT, such as auth.example.com, and not {text!r}")
    host = f"[{host}]" if ":" in host else host
    return host if port is None else f"{host}:{port}"


class Network:
    def __init__(self, folder: Path, hosts: Sequence[str], on_blocked: Callable[[str], None]) -> None:
        self._folder, self._on_blocked = folder, on_blocked
        self._ports: dict[str, set[int | None]] = {}  # by name, and by address once that is resolved; None is any
        for parts in (urlsplit(f"//{host}") for host in hosts):
            self._ports.setdefault(parts.hostname or "", set()).add(parts.port)
        self._filtered = (folder / connector.NAME).exists()
        self._resolve, self._connect_ex = socket.getaddrinfo, socket.socket.connect_ex

    def close(self) -> None:
        network.refuse_in_python(self._on_blocked, self._is_allowed)
        create, connect = socket.socket.__init__, socket.socket.connect

        def __init__(
            sock: socket.socket, family: int = -1, type: int = -1, proto: int = -1, fileno: Any = None
        ) -> None:
            wanted = [max(family, socket.AF_INET), max(type, socket.SOCK_STREAM), max(proto, 0)]
            may = _is_sending() or (self._ports and family != socket.AF_UNIX and wanted[1] == socket.SOCK_STREAM)
            if fileno is None and self._filtered and may:
                wanted[0] = family if family == socket.AF_UNIX else wanted[0]
                [fileno] = connector.ask(self._folder, "create", wanted)[1]
                os.set_inheritable(fileno, False)
            create(sock, family, type, proto, fileno)

        def connect_or_raise(sock: socket.socket, address: Any, /) -> None:
            if not self._filtered:
                connect(sock, self._checked(address))
            elif code := self._connect(sock, address):
                raise TimeoutError("timed out") if code == errno.ETIMEDOUT else OSError(code, os.strerror(code))

        patched: Any = socket.socket
        patched.__init__, patched.connect = __init__, connect_or_raise
        patched.connect_ex = lambda sock, address: self._connect(sock, address)
        socket.getaddrinfo = self._getaddrinfo

    def _is_allowed(self, host: str) -> bool:
        return _is_sending() or host.lower() in self._ports or host.endswith(f"/{connector.NAME}")

    def _checked(self, address: Any) -> Any:
        host, port = address[:2] if isinstance(address, tuple) else (os.fsdecode(address), None)
        if not (_is_sending() or self._ports.get(host.lower(), set()) & {port, None}):
            self._on_blocked(place := f"{host}:{port}" if port else host)
            raise PermissionError(errno.EPERM, f"pramana has blocked the network, so {place} cannot be reached")
        return address

    def _connect(self, sock: socket.socket, address: Any) -> int:
        self._checked(address)
        if not self._filtered:
            return self._connect_ex(sock, address)
        code: int = connector.ask(self._folder, "connect", address, [sock.fileno()])[0]
        if code == errno.EINPROGRESS and (timeout := sock.gettimeout()):
            waiting = select.poll()
            waiting.register(sock, select.POLLOUT)
            ready = waiting.poll(timeout * 1000)
            return sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) if ready else errno.ETIMEDOUT
        return code

    def _getaddrinfo(self, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> Any:
        name, service = (os.fsdecode(part) if isinstance(part, bytes) else part for part in (host, port))
        if self._filtered and name and self._is_allowed(name):
            found = connector.ask(self._folder, "resolve", [name, service, family, type, proto, flags])[0]
            found = [(socket.AddressFamily(f), socket.SocketKind(t), p, n, tuple(a)) for f, t, p, n, a in found]
        else:
            found = self._resolve(host, port, family, type, proto, flags)
        if ports := self._ports.get(str(name).lower()):
            for *_, address in found:
                self._ports.setdefault(address[0], set()).update(ports)
        return found


def _is_sending() -> bool:
    place = current.get()
    return place is not None and place.tool is SENDING
