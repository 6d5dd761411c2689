"""The decision spans of one run: held back until it is to have a trace, and from then on written at once."""

from collections.abc import Sequence
from time import time_ns
from typing import Protocol

from pramana.privacy.placeholders import secrets
from pramana.recording.about import with_credentials
from pramana.recording.held import Held
from pramana.seam import Captured
from pramana_proto.signals import let_through
from pramana_proto.span import NO_IDS, About, DecisionSpan
from pramana_proto.warning import warn_once
from pramana_proto.words import Event

NOTHING = Captured(None)


class Chain(Protocol):
    count: int
    head: bytes


class Journal(Protocol):
    def write(self, span: DecisionSpan) -> object: ...

    def chain(self, trace_id: str) -> Chain | None: ...


class RunSpans:
    """The caller keeps threads apart."""

    def __init__(self, trace_id: str) -> None:
        self.trace_id, self._started = trace_id, time_ns()
        self.held: Held | None = Held()
        self.chain: Chain | None = None
        self.closed = False
        self._credentials: tuple[str, ...] = ()

    def open(self, journal: Journal, about: About, given: Captured, ids: tuple[str, str]) -> None:
        held, self.held, self._journal = self.held, None, journal
        assert held is not None
        self._credentials = secrets.variables.credentials
        about = with_credentials(about, self._credentials)
        journal.write(DecisionSpan(self.trace_id, about, self._started, given.data, 0, (), ids, None, given.redacted))
        self.chain = journal.chain(self.trace_id)
        for span in held:
            journal.write(span)
        held.close()
        if reason := held.lost or (given.gap and f"the run's input: {given.gap}"):
            self.gap(reason)

    def emit(
        self,
        about: About,
        payload: Captured = NOTHING,
        step: int = 0,
        marks: Sequence[int] = (),
        ids: tuple[str, str] = NO_IDS,
        tokens: tuple[int, int] | None = None,
    ) -> None:
        if self.closed:
            return
        if payload.gap:  # before the record itself, so that a crash in between cannot leave the loss unmarked
            self.gap(f"{_what(about)}: {payload.gap}", step)
        span = DecisionSpan(self.trace_id, about, time_ns(), payload.data, step, marks, ids, tokens, payload.redacted)
        if self.held is not None:
            self.held.add(span)
            return
        if secrets.variables.credentials is not self._credentials:
            self._credentials = secrets.variables.credentials
            span.about = with_credentials(about, self._credentials)
        try:
            self._journal.write(span)
        except Exception as error:
            let_through(error)
            if about.event != Event.GAP:
                self.gap(f"a decision could not be recorded: {type(error).__name__}", step)

    def gap(self, reason: str, step: int = 0) -> None:
        if self.held is None and not self.closed:
            warn_once(f"a trace has a gap: {reason}")
        self.emit(About(Event.GAP, detail=reason), step=step)


def _what(about: About) -> str:
    if about.event in (Event.START, Event.END):
        return f"{about.fields['kind']} {about.fields['name']}"
    return "the run's result" if about.event == Event.CLOSE else f"the {about.event}"
