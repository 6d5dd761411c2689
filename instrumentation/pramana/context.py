"""Where the calling code is: in which run and lane, as which agent, and inside which step."""

import os
import threading
from contextvars import ContextVar
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from pramana.context_variables import context_variable
from pramana.seam import Call, Captured, Driver, Mode, Opening, Wait
from pramana_proto.reads import Site
from pramana_proto.words import IMPORT_LANE, ROOT_LANE, Outcome, RunKind

NOWHERE = Site()
ONE_RUN = "PRAMANA_ONE_RUN"  # set for a marked test: the functions and requests in it are no runs of their own
one_run = ONE_RUN in os.environ
_LONGEST_LANE = 240


class Lane:
    """One task or one thread work item. Its id is its parent's, what it runs, and a count of those: `main/fetch#2`."""

    __slots__ = ("_children", "active", "backing_off", "direct", "epoch", "handover", "id", "lineage", "site")

    def __init__(self, id: str, site: Site = NOWHERE, *, direct: bool = False) -> None:
        self.id = id
        self.site = site  # that started it
        self.direct = direct  # application code started it, not a library
        self.epoch = 0  # steps started
        self.active = False  # it has made a decision
        self.backing_off = False  # it was just served a failure, so a library's sleep is a retry's
        self.lineage: tuple[object, ...] = (object(),)  # stands for its nearest ancestors and, last, for itself
        self.handover: list[Wait] | None = None  # its last wait goes here, if an event loop is to settle it
        self._children: dict[str, int] = {}

    def spawn(self, name: str, site: Site, *, direct: bool) -> "Lane":
        count = self._children[name] = self._children.get(name, -1) + 1
        parent = self.id if len(self.id) < _LONGEST_LANE else f"{ROOT_LANE}/{crc32(self.id.encode()):08x}"
        child = Lane(f"{parent}/{name}#{count}", site, direct=direct)
        child.lineage = self.lineage[-15:] + child.lineage
        return child


class Run:
    """It keeps no `Place`, which would refer back to it and leave every run to the garbage collector."""

    __slots__ = (
        "__weakref__",
        "_after",
        "credentials",
        "ended",
        "kind",
        "lane",
        "lanes",
        "mode",
        "name",
        "secrets_kept",
    )

    def __init__(self, opening: Opening) -> None:
        assert driver is not None
        self.kind, self.name = opening.kind, opening.name
        self.ended = False
        # Those of the request that this run answers or is inside, with their placeholders.
        self.credentials: dict[bytes, bytes] = outer.run.credentials if (outer := current.get()) else {}
        self.secrets_kept = 0  # that are not forgotten while it is going
        self.lanes: set[Lane] = set()  # that are going, other than the root
        self.lane = Lane(ROOT_LANE, opening.site)
        self._after: Run | None = None
        self.mode: Mode = driver.open(opening, self)
        _open.add(self)
        for reason in _lasting_gaps:
            self.mode.gap(reason)

    def end(self, outcome: Outcome, result: Captured, detail: str = "") -> None:
        if not self.ended:
            for lane in tuple(self.lanes):
                self.mode.cut_off(lane)
            self.ended = True
            _open.discard(self)
            self.mode.close(outcome, result, detail)

    def lane_ended(self, lane: Lane) -> None:
        self.lanes.discard(lane)
        if self._after:
            self._after.lane_ended(lane)
            if not (self.lanes or self._after.lanes):
                self._after.end(Outcome.RETURNED, NO_RESULT)

    def successor(self) -> "Run | None":
        """The linked run that takes what this one's lanes do after it has ended."""
        with _linking:
            if self._after is None and self.lanes:
                link = self.mode.trace_id
                self._after = Run(Opening(RunKind.LINKED, "background", NOWHERE, NO_INPUT, link, automatic=True))
        return self._after if self._after and not self._after.ended else None


class Place(Struct, frozen=True, eq=False):
    run: Run
    lane: Lane
    agent: str = ""
    step: int = 0  # the step that this is inside
    tool: str = ""  # its name
    hidden: bool = False  # that step is served whole, so nothing in here happens in a replay


class _WorkItem(threading.local):
    """A thread's own lane. Executors copy the submitter's context over it, so a context variable cannot hold it."""

    lane: Lane | None = None
    handover: list[Wait] | None = None  # for the work that this thread is submitting


NO_INPUT = Captured(b"{}")
NO_RESULT = Captured(b'{"value":null}')
IMPORTING = Lane(IMPORT_LANE)
current: ContextVar[Place | None] = context_variable("pramana.place", None)
work_item = _WorkItem()
driver: Driver | None = None
process: Run | None = None  # the run of this process, which every other run is inside
_open: set[Run] = set()
_lasting_gaps: list[str] = []
_linking = threading.RLock()


def here() -> Place | None:
    """None while recording is off."""
    place = current.get()
    if place is None:
        if process is None or process.ended:
            return None
        place = Place(process, process.lane)
    # A context that is copied from one executor's work to the next still has the lane that it was first copied in.
    if (own := work_item.lane) and place.lane is not own and place.lane.lineage[-1] in own.lineage:
        place = replace(place, lane=own)
    if not place.run.ended:
        return place
    if run := place.run.successor():
        return Place(run, place.lane, place.agent)
    return None if process is None or process.ended else Place(process, process.lane, place.agent)


class Hidden:
    """Around code of the user's that only Pramana calls: what it reads or prints is no decision of the agent's."""

    def __enter__(self) -> None:
        place = here()
        self._token = current.set(place and replace(place, hidden=True))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool | None:
        current.reset(self._token)
        return None


def inside(call: Call, step: int) -> Place:
    outer = call.place
    return Place(outer.run, outer.lane, outer.agent, step, call.name, outer.hidden or not call.enter)


def trace_id() -> str | None:
    """The id of the current run's trace, or None while recording is off."""
    place = here()
    return place.run.mode.trace_id if place else None


def gap_in_every_run(reason: str) -> None:
    """Some decisions cannot be captured from now on."""
    _lasting_gaps.append(reason)
    for run in tuple(_open):
        run.mode.gap(reason)


def end_background_runs() -> None:
    """The process is ending, and with it the lanes that outlived their runs."""
    for run in tuple(_open):
        if run is not process and run.kind is RunKind.LINKED:
            run.end(Outcome.RETURNED, NO_RESULT)


def _disown_runs() -> None:
    global _linking
    _linking = threading.RLock()
    for run in _open:
        run.ended, run._after = True, None
        run.lanes.clear()
        run.mode.disown()
    _open.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_runs)
