"""The one seam. An instrumentor describes a call and hands it to the current run's mode, which decides:
record performs and emits, replay serves, compare does either. No instrumentor knows which it is.

Data on the recording path is structs: a dataclass takes a millisecond to define, and four times as long to make.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from pramana_proto.reads import Site
from pramana_proto.words import Form, Kind, Outcome, RunKind

if TYPE_CHECKING:
    from pramana.context import Lane, Place, Run

Perform = Callable[..., Any] | None


class Captured(Struct, frozen=True, gc=False):
    """A payload as it may leave the process: secrets replaced and the user's redactor applied."""

    data: bytes | None  # None if it could not be captured
    redacted: bool = False
    gap: str = ""  # why it is missing or not whole


class Exchange(Protocol):
    """Lets a mode send a model request itself, through the agent's own client and with its credentials."""

    def request(self) -> bytes:
        """The live request in the `http` form, as the agent made it: with no placeholders or redaction."""

    def send(self, request: bytes) -> bytes:
        """The whole reply in the `http` form, for a call that came through `begin`."""

    async def asend(self, request: bytes) -> bytes:
        """The same, for a call that came through `abegin`."""


class Call(Struct):
    """A step that is about to be taken."""

    kind: Kind
    name: str
    place: "Place"
    site: Site
    input: Captured
    form: Form = Form.VALUE
    read_only: bool = False
    enter: bool = False  # perform it in every mode
    nested_run: bool = False  # it has a trace of its own, and is no reason to keep an automatic run's
    model: str = ""
    provider: str = ""
    exchange: Exchange | None = None
    peer: str = ""


class Ticket:
    """The mode's answer to a call. A `live` step is performed and reported; any other is served from `payload`.

    As it stands, this one performs the step and takes no notice.
    """

    live = True
    number = 0  # the step's number in its trace
    outcome: str = Outcome.RETURNED
    payload = b""
    fresh = False  # the payload has just come from the provider, so a retry's back-off is to be waited for
    link = ""  # for a receive: the send that it is to get
    # Set by whoever performs a stream. It finishes the step with what was read, should the run end first.
    cut_short: Callable[[], None] | None = None
    # The run's other lanes. While there are none, `expect` and an HTTP stream's `piece` may be left out.
    rivals: Collection[object] = ()

    def expect(self) -> None:
        """The lane is about to await the step's result or next piece."""

    def piece(self, number: int) -> None:
        """A piece of a live stream is about to reach the agent. They count from 0."""

    def finish(self, outcome: Outcome, output: Captured, **fields: Any) -> None:
        """A live step is over, and the agent has not yet seen its end. `fields` are for its end record.

        `pieces` among them says how many a stream had, where some were left out.
        """

    def wait(self, piece: int | None = None) -> None:
        """Block until it is the turn of a served piece, or of the step's end.

        Never returns for an end that the recording does not have: it is cancelled, or the replay ends.
        """

    async def await_(self, piece: int | None = None) -> None:
        """The same, on an event loop."""

    def drop(self) -> None:
        """The agent has let go of a served stream before its end."""

    def mismatch(self, reason: str) -> None:
        """The agent has used a served step in another way than the recording did."""


class Wait:
    """A timer, or a wait whose outcome is a race. If it is `live`, wait for real and `settle` it.

    Otherwise take `value` once it is this wait's turn. One that never ended in the recording never gets a turn.
    """

    live = True
    ended = True
    value: Any = None

    def settle(self, value: Any = None) -> None: ...

    def on_turn(self, callback: Callable[[], object], *, interrupts: bool = False) -> None:
        """Call back, from any thread. A timer that `interrupts` may strike while a result is on its way to its task."""

    def wait(self) -> None: ...

    async def await_(self) -> None: ...


class Source(Struct, frozen=True):
    """Something that is read: a clock, a generator of random values, or an input."""

    kind: Kind
    # A repeatable value for a read that the recording lacks, from a time, a generator and the read's own arguments.
    stand_in: Callable[..., Any]
    plain: bool = False  # its values are their own value trees


class Opening(Struct, frozen=True):
    """A run that is about to begin."""

    kind: RunKind
    name: str
    site: Site
    input: Captured
    link: str = ""
    automatic: bool = False  # it leaves no trace unless it takes a step
    traceparent: str = ""  # the header of a request
    completed: Callable[[], "Opening"] | None = None  # gives the name and input as they are known at the first step


class Mode(ABC):
    """What is done with one run's decisions."""

    trace_id = ""
    given: Any = None  # a value tree to use in place of the run's own input

    @abstractmethod
    def begin(self, call: Call) -> Ticket: ...

    async def abegin(self, call: Call) -> Ticket:
        return self.begin(call)

    @abstractmethod
    def read(self, source: Source, name: str, lane: "Lane", site: Site, perform: Perform, *args: Any) -> Any:
        """The value of `perform(*args)`, or the one that it had. With no `perform`, the value is the first argument."""

    @abstractmethod
    def close(self, outcome: Outcome, result: Captured, detail: str = "") -> None: ...

    def wait(self, name: str, lane: "Lane", site: Site, delay: float | None = None) -> Wait:
        return Wait()

    def last_wait(self) -> Wait | None:
        """What the run waits for before it ends, so that lanes that are still going get as far as they once did."""
        return None

    def printed(self, text: Captured) -> None:
        """Part of a script's output, when there is too much to keep until its end."""

    def nested(self, step: int, trace_id: str) -> None:
        """A live step is a run with a trace of its own."""

    def cut_off(self, lane: "Lane") -> None:
        """A lane was cancelled, or is still going as its run ends."""

    def gap(self, reason: str) -> None:
        """A decision could not be captured. The reason holds no content."""

    def note(self, topic: str, text: str) -> None: ...

    def agent(self, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    def disown(self) -> None:
        """This process is a fork of the one that the run belongs to."""


class Driver(Protocol):
    """Gives each run of this process its mode."""

    def open(self, opening: Opening, run: "Run") -> Mode: ...
