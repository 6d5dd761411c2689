"""Chains decision spans and writes them to the spool, in the agent's own process and before the agent goes on."""

from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from pramana_exporter import forks
from pramana_exporter.native import thread
from pramana_exporter.settings import Settings
from pramana_exporter.shipper import Shipper
from pramana_exporter.spool import Spool, has_left_behind
from pramana_proto.chain_writer import ChainWriter
from pramana_proto.signals import let_through
from pramana_proto.span import About, DecisionSpan
from pramana_proto.warning import warn_once
from pramana_proto.words import Event

EXIT_PATIENCE = 3.0
_MOST_OWED = 10_000  # traces whose gap is still to be written
_CLOSE = Event.CLOSE


@dataclass(slots=True)
class _Loss:
    """What a trace could not write to the spool, and so owes a gap for."""

    chain: ChainWriter
    opening: DecisionSpan | None = None
    count: int = 0
    time_ns: int = 0
    ended: bool = False


class Journal:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._start()
        forks.guard(self)

    def _start(self) -> None:
        self._lock = thread.RLock()
        self._queue: deque[DecisionSpan] = deque()
        self._busy = False
        self._chains: dict[str, ChainWriter] = defaultdict(ChainWriter)
        self._losses: dict[str, _Loss] = {}
        self._cause = ""  # of the latest loss
        self._spool = Spool(self._settings.spool, remote=self._settings.is_remote)
        self._shipper: Shipper | None = None
        self._paused: Shipper | None = None

    def write(self, span: DecisionSpan | None) -> bool:
        """Returns whether it is in the spool. Without one, writes what a signal has held up."""
        kept, queue = True, self._queue
        with self._lock:
            if span:
                queue.append(span)
            # A signal handler or finaliser may come in halfway through a record: its spans wait their turn.
            # If it raises, the span that it interrupted waits for the next.
            if self._busy:
                return True
            try:
                self._busy = True
                while queue:
                    trace_id = (span := queue[0]).trace_id
                    chain = self._chains[trace_id]
                    if (self._losses and not self._settle(trace_id)) or not self._append(chain, span):
                        self._lose(chain, span)
                        kept = False
                    if queue.popleft().about.event == _CLOSE:
                        del self._chains[trace_id]
            except Exception as error:
                let_through(error)
                queue.popleft()
                raise
            finally:
                self._busy = False
            if self._shipper is None or self._spool.is_due:
                self._ship()
        return kept

    def chain(self, trace_id: str) -> ChainWriter | None:
        """Of a trace that is open. It goes on to hold the closing record's count and hash."""
        return self._chains.get(trace_id)

    def flush(self, patience: float) -> bool:
        """Whether everything written so far has reached its destination."""
        with self._lock:
            if self._queue:
                self.write(None)
            self._settle()
            settled = not self._losses
        return (self._shipper.flush(patience) if self._shipper else not self._spool.files) and settled

    def shutdown(self) -> None:
        """Also delivers what others left, such as the workers that a pool has just terminated."""
        with self._lock:
            if self._shipper is None and has_left_behind(self._spool.folder, self._spool.suffix):
                self._ship()
        if not self.flush(EXIT_PATIENCE) and self._spool.files:
            self._spool.sync()
            if not self._settings.spool_is_inside_store:  # where readers look for themselves
                warn_once(
                    f"some decisions are not delivered yet. They are safe in {self._spool.folder}: run `pramana flush`"
                )

    def let_go(self, descriptors: range) -> None:
        """The agent is closing these. If one was ours, its number could go to a file of the agent's, with our data."""
        if len(descriptors) > 1 or any(file.descriptor in descriptors for file in self._spool.files):
            self.flush(EXIT_PATIENCE)  # which also disconnects
            with self._lock:
                self._spool.seal()
                for file in self._spool.files:
                    file.close()

    def _append(self, chain: ChainWriter, span: DecisionSpan, urgent: bool = False) -> bool:
        count, head = chain.count, chain.head
        try:
            self._spool.append(chain.append(span), urgent)
        except BaseException as error:
            chain.restart_from(count, head)
            let_through(error)
            if not isinstance(error, OSError):
                raise
            self._cause = error.strerror or type(error).__name__
            return False
        return True

    def _ship(self) -> None:
        with suppress(RuntimeError):  # no thread can be started, as at exit: the spool keeps it all for another process
            self._shipper = self._shipper or Shipper(self._settings, self._spool, self._lock)
            if self._spool.is_due:
                self._spool.is_due = False
                self._shipper.nudge()

    def _lose(self, chain: ChainWriter, span: DecisionSpan) -> None:
        loss = self._losses.get(span.trace_id) or _Loss(chain)
        loss.count, loss.time_ns, loss.ended = loss.count + 1, span.time_ns, span.about.event == _CLOSE
        if span.about.event == Event.OPEN:
            loss.opening = replace(span, payload=None)
        # One that has begun in the spool is never forgotten, or it could go on and look whole.
        if len(self._losses) < _MOST_OWED or not loss.ended:
            self._losses[span.trace_id] = loss
        else:
            self._losses.pop(span.trace_id, None)
        warn_once(f"cannot write to {self._spool.folder}: {self._cause}. Decisions are being lost; traces get a gap")
        self._settle()

    def _settle(self, wanted: str = "") -> bool:
        """Write the gaps that are owed, now that there may be room. Returns whether the `wanted` trace owes none."""
        while self._losses and self._write_gap(trace_id := next(iter(self._losses)), self._losses[trace_id]):
            del self._losses[trace_id]
        return wanted not in self._losses

    def _write_gap(self, trace_id: str, loss: _Loss) -> bool:
        gap = About(Event.GAP, detail=f"{loss.count} records could not be written to the spool: {self._cause}")
        if loss.opening and not self._append(loss.chain, loss.opening, urgent=True):
            return False
        loss.opening = None
        if not self._append(loss.chain, DecisionSpan(trace_id, gap, loss.time_ns), urgent=True):
            return False
        if loss.ended:
            self._append(loss.chain, DecisionSpan(trace_id, About(_CLOSE), loss.time_ns), urgent=True)
        return True

    def before_fork(self) -> None:
        self._lock.acquire()
        self._paused = self._shipper
        if self._paused:
            self._paused.pause_for_fork()

    def after_fork_in_parent(self) -> None:
        if self._paused:
            self._paused.resume_after_fork()
        self._lock.release()

    def after_fork_in_child(self) -> None:
        for file in self._spool.files:
            file.close()
        _inherited.append(self._shipper)  # collecting its connection would close the parent's too
        self._start()


_inherited: list[object] = []
