"""Messages between agents. The transport gets the payload as it is, unless the caller asks for an envelope."""

import asyncio
import inspect
import os
import queue
import sys
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from pramana import shells
from pramana.call_site import printable, step_site
from pramana.capture import Snapshot
from pramana.context import here
from pramana.seam import Call, Ticket
from pramana.shells import Begun
from pramana.value_steps import Answered, Performed
from pramana_proto.limits import MIB
from pramana_proto.words import Kind

ENVELOPE = "pramana.message"
_QUEUES = (queue.Queue, queue.SimpleQueue, asyncio.Queue)
_MOST_IN_FLIGHT, _PER_MESSAGE = 64 * MIB, 4096  # bytes as they were recorded, and what each counts for besides


def send(to: str, payload: Any, *, via: Callable[[Any], Any], envelope: bool = False) -> Any:
    """Call `via(payload)` and record that as a message to the agent `to`.

    The sender's place reaches `receive` by itself within a process and through `multiprocessing`. For any other
    transport, `envelope=True` gives `via` a dict that holds the place and the payload, whether or not recording is on.
    """
    if inspect.iscoroutinefunction(via):
        return asend(to, payload, via=via, envelope=envelope)
    call = _describe("send", {"payload": payload}, via, str(to))
    ticket = call.place.run.mode.begin(call) if call else None
    return shells.call(_begun(call, ticket), via, (_outgoing(call, ticket, payload, via, envelope),), {})


async def asend(to: str, payload: Any, *, via: Callable[[Any], Any], envelope: bool = False) -> Any:
    """`send`, for a `via` that may have to be awaited."""
    call = _describe("send", {"payload": payload}, via, str(to))
    ticket = await call.place.run.mode.abegin(call) if call else None
    return await shells.acall(_begun(call, ticket), awaited, (via, _outgoing(call, ticket, payload, via, envelope)), {})


def receive(*, via: Callable[[], Any]) -> Any:
    """Return what `via()` gives, out of its envelope if it has one, and record that as a message."""
    if inspect.iscoroutinefunction(via):
        return areceive(via=via)
    call = _describe("receive", {}, via)
    ticket = call.place.run.mode.begin(call) if call else None
    begun = _begun(call, ticket)
    received = shells.call(begun, lambda: _incoming(begun, ticket, via()), (), {})
    _drain(begun, via)
    return received


async def areceive(*, via: Callable[[], Any]) -> Any:
    """`receive`, for a `via` that may have to be awaited."""
    call = _describe("receive", {}, via)
    ticket = await call.place.run.mode.abegin(call) if call else None
    begun = _begun(call, ticket)

    async def take() -> Any:
        return _incoming(begun, ticket, await awaited(via))

    received = await shells.acall(begun, take, (), {})
    _drain(begun, via)
    return received


async def awaited(via: Callable[..., Any], *args: Any) -> Any:
    result = via(*args)
    return await result if inspect.isawaitable(result) else result


def _describe(name: str, content: dict[str, Any], via: Any, peer: str = "") -> Call | None:
    if (place := here()) is None:
        return None
    snapshot = Snapshot()
    given = snapshot.payload({key: snapshot.take(value) for key, value in content.items()}, parts=True)
    call = Call(Kind.MESSAGE, name, place, step_site(sys._getframe(2), place.lane), given, peer=printable(peer))
    # Putting something on a queue of this process reaches nothing outside it.
    call.enter = name == "send" and isinstance(getattr(via, "__self__", None), (*_QUEUES, deque, list))
    return call


def _begun(call: Call | None, ticket: Ticket | None) -> Begun:
    if call is None or ticket is None:
        return None
    return Performed(call, ticket, {}, {}) if ticket.live else Answered(call, ticket, {})


class _Sent(NamedTuple):
    link: str
    sender: str
    payload: Any
    size: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickled, it is the bare payload again, so a receiver that does not use `receive` sees no difference."""
        return _in_flight.add, tuple(self)


class _InFlight:
    """Messages that were sent and not yet received, known by the identity of their payloads."""

    def __init__(self) -> None:
        self._by_link: OrderedDict[str, _Sent] = OrderedDict()
        self._links: dict[int, deque[str]] = {}
        self._size = 0

    def __reduce__(self) -> str:
        return "_in_flight"

    def add(self, link: str, sender: str, payload: Any, size: int) -> Any:
        """What goes to another machine is never received here, so the oldest are let go."""
        with suppress(StopIteration, RuntimeError):  # another thread is taking some
            while self._size > _MOST_IN_FLIGHT and self.take(None, next(iter(self._by_link))):
                pass
        self._by_link[link] = _Sent(link, sender, payload, size)
        self._size += size
        self._links.setdefault(id(payload), deque()).append(link)
        return payload

    def take(self, payload: Any, wanted: str = "") -> _Sent | None:
        """The message that is `wanted` if that is in flight, or else the oldest with this payload."""
        with suppress(LookupError, ValueError):  # another thread may take it first
            sent = self._by_link.pop(wanted, None) or self._by_link.pop(self._links[id(payload)][0])
            self._size -= sent.size
            links = self._links[id(sent.payload)]
            links.remove(sent.link)
            if not links:
                del self._links[id(sent.payload)]
            return sent
        return None

    def clear(self) -> None:
        self._by_link.clear()
        self._links.clear()
        self._size = 0


_in_flight = _InFlight()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_flight.clear)


def _outgoing(call: Call | None, ticket: Ticket | None, payload: Any, via: Any, envelope: bool) -> Any:
    link = f"{call.place.run.mode.trace_id}:{ticket.number}" if call and ticket else ""
    sender = call.place.agent if call else ""
    if envelope:
        return {ENVELOPE: [link, sender], "payload": payload}
    if not (call and ticket and ticket.live):
        return payload
    size = _PER_MESSAGE + len(call.input.data or b"")
    if type(getattr(via, "__self__", None)).__module__ in ("multiprocessing.queues", "multiprocessing.connection"):
        return payload if via.__name__ == "send_bytes" else _Sent(link, sender, payload, size)
    return _in_flight.add(link, sender, payload, size)


def _incoming(begun: Begun, ticket: Ticket | None, message: Any) -> Any:
    sent: _Sent | None
    match message:
        case {"pramana.message": [str(link), str(sender)], "payload": payload}:
            sent = _Sent(link, sender, payload)
        case _:
            # Senders that race may fill a queue in another order than they did in the recording.
            sent = _in_flight.take(message, ticket.link) if ticket else None
    if sent and isinstance(begun, Performed):
        begun.fields |= {"link": printable(sent.link), "peer": printable(sent.sender)}
    return sent.payload if sent else message


def _drain(begun: Begun, via: Any) -> None:
    """A served receive still takes its item off a queue of this process, where `put` alone may have left it."""
    source = getattr(via, "__self__", None)
    if isinstance(begun, Answered) and isinstance(source, _QUEUES):
        with suppress(queue.Empty, asyncio.QueueEmpty):
            source.get_nowait()
