"""`--entry` for an ASGI application: starts it up, hands it the recorded request, and shuts it down."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from pramana.inbound.asgi import App, AsgiRequest, Message, answer
from pramana_replayer.child.driver import JobDriver, end_process
from pramana_replayer.entry.recorded_request import RecordedRequest

_SHUTDOWN_SECONDS = 5


def call(app: App, driver: JobDriver) -> None:
    asyncio.run(_serve(app, driver))


async def _serve(app: App, driver: JobDriver) -> None:
    lifespan = _Lifespan(app)
    if (reply := await lifespan.tell("startup")).get("type") == "lifespan.startup.failed":
        raise RuntimeError(f"the application's start-up failed:\n{reply.get('message', '')}")
    client = _Client(RecordedRequest.of(driver.trace), lifespan.state)
    with suppress(Exception):  # it is the run's result
        await client.request.call(app)
    # The verdict is in. What shutting down does is no part of the request, so its first step ends the process.
    driver.refuse = lambda call, reason: end_process()  # type: ignore[method-assign]
    with suppress(TimeoutError):
        await asyncio.wait_for(lifespan.tell("shutdown"), _SHUTDOWN_SECONDS)
    end_process()


class _Lifespan:
    def __init__(self, app: App) -> None:
        self.state: dict[str, Any] = {}
        self._told, self._replies = asyncio.Queue[Message](), asyncio.Queue[Message]()
        self._task = asyncio.create_task(self._run(app))

    async def tell(self, event: str) -> Message:
        """The application's reply, which is empty if it has no lifespan."""
        self._told.put_nowait({"type": f"lifespan.{event}"})
        return {} if self._task.done() else await self._replies.get()

    async def _run(self, app: App) -> None:
        scope = {"type": "lifespan", "asgi": {"version": "3.0", "spec_version": "2.0"}, "state": self.state}
        with suppress(Exception):
            await answer(app, scope, self._told.get, self._replies.put)
        self._replies.put_nowait({})


class _Client:
    def __init__(self, recorded: RecordedRequest, state: dict[str, Any]) -> None:
        head = recorded.head
        scope = head["scope"] | {key: head[key] for key in ("method", "path", "http_version")}
        scope |= {"type": "http", "state": state.copy(), "query_string": _bytes(head["query"])}
        scope["raw_path"] = _bytes(head["raw_path"]) or None
        scope["headers"] = [(_bytes(name), _bytes(value)) for name, value in recorded.headers.items()]
        self._recorded, self._pieces = recorded, deque(recorded.pieces or [b""] * recorded.whole)
        self._changed = asyncio.Event()
        self._listening = self._time_to_go = False
        self._taken = 0
        self.request = AsgiRequest(scope, self._receive, self._send, head["kept"])

    async def _receive(self) -> Message:
        if self._pieces:
            piece = self._pieces.popleft()
            return {"type": "http.request", "body": piece, "more_body": bool(self._pieces) or not self._recorded.whole}
        self._recorded.past_the_end()
        disconnect, loop = self.request.disconnect, asyncio.get_running_loop()
        assert disconnect is not None
        if not self._listening:
            self._listening = True
            disconnect.on_turn(lambda: loop.call_soon_threadsafe(self._go))
        while not (self.request.complete or (self._time_to_go and self._taken >= disconnect.value)):
            self._changed.clear()
            await self._changed.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        if self._taken == self._recorded.cut_after:
            raise ConnectionResetError("the client has gone")
        self._taken += 1
        self._changed.set()

    def _go(self) -> None:
        self._time_to_go = True
        self._changed.set()


def _bytes(text: str) -> bytes:
    return text.encode("latin-1", errors="replace")
