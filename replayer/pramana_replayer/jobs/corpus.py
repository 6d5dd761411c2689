"""Runs any kind of job over many traces.

    with Corpus(Pace(jobs=2)) as corpus:
        for place, result in corpus.map(work, chosen, crashed):
            ...

`work(selected)` prepares a job and calls `corpus.run`. It has a thread of its own, but only one thread goes at a time,
the caller's included, and they change over only while one waits for its process. So they can all use one store.
"""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Self, TypeVar
from zlib import crc32

from pramana_proto.errors import FormatTooNewError, PramanaError, UsageError
from pramana_replayer.jobs.forking import Forks, can_fork
from pramana_replayer.jobs.job import Job, kill_tree
from pramana_replayer.jobs.runner import Launch, Ran
from pramana_replayer.jobs.target import Target
from pramana_replayer.traces.refs import Selected

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Pace:
    jobs: int = 1
    timeout: float | None = 300  # seconds for each trace
    shard: tuple[int, int] = (1, 1)  # which, of how many
    fork: bool = True

    def share(self, chosen: Sequence[Selected]) -> list[Selected]:
        """This shard's traces. A trace's id alone says where it belongs, so machines need not agree on anything."""
        which, shards = self.shard
        return [selected for selected in chosen if crc32(selected.id.encode()) % shards == which - 1]


class _Stopped(BaseException):
    """Ends a piece of work whose process was killed under it."""


class Corpus:
    """While it is open, Ctrl-C and SIGTERM end `map` early and set `interrupted`, and raise nothing."""

    def __init__(self, pace: Pace, on_progress: Callable[[], object] = lambda: None) -> None:
        self.pace, self.interrupted = pace, False
        self.forking = pace.fork and can_fork()
        self._on_progress = on_progress
        self._stopping = False
        self._to_come = 0  # traces that have not been begun
        self._running: set[int] = set()
        self._turn = threading.Lock()
        self._forks = Forks(self._watch)
        self._pool = ThreadPoolExecutor(pace.jobs)
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._closing.callback(signal.signal, number, signal.signal(number, self._interrupt))
        self._closing.callback(self._forks.close)
        self._closing.callback(self._pool.shutdown)
        self._closing.enter_context(self._turn)
        self._closing.callback(self._stop)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def map(
        self, work: Callable[[Selected], T], chosen: Sequence[Selected], crashed: Callable[[Selected, str], T]
    ) -> Iterator[tuple[int, T]]:
        """Each result as it is ready, with its trace's place in `chosen`. `crashed` gives one for work that raised.

        A usage error or a format that is too new would strike every trace, so it ends the whole.
        """

        def take_turn(selected: Selected) -> T:
            with self._turn:
                self._to_come -= 1
                try:
                    return work(selected)
                except (UsageError, FormatTooNewError):
                    raise
                except PramanaError as error:
                    return crashed(selected, str(error))
                except Exception as error:
                    return crashed(selected, f"it could not be run: {type(error).__name__}: {error}")

        self._to_come = len(chosen)
        waiting, going = enumerate(chosen), dict[Future[T], int]()
        while True:
            for place, selected in islice(waiting, 0 if self._stopping else self.pace.jobs - len(going)):
                going[self._pool.submit(take_turn, selected)] = place
            if not going:
                return
            with self._giving_way():
                done = wait(going, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=going.__getitem__):
                place = going.pop(future)
                if not isinstance(future.exception(), _Stopped):
                    yield place, future.result()
                    self._on_progress()

    def run(
        self,
        job: Job,
        target: Target,
        env: dict[str, str],
        *,
        pass_through: bool = False,
        block_network: bool = True,
        fresh: bool = False,
    ) -> Ran:
        """For `work` to call. The process is a fork where it can be, unless a `fresh` one is asked for.

        Never with the network open, since a fork may be given up halfway and its job begun again.
        """
        launch, to_come = Launch(job, target, env, self.pace.timeout, pass_through, block_network), self._to_come
        with self._giving_way():
            if self._stopping:
                raise _Stopped
            if self.forking and target.can_fork and block_network and not (fresh or pass_through):
                return self._forks.run(launch, more_to_come=to_come > 0)
            return launch.run(self._watch)

    @contextmanager
    def _giving_way(self) -> Iterator[None]:
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()

    @contextmanager
    def _watch(self, pid: int) -> Iterator[None]:
        self._running.add(pid)
        try:
            if self._stopping:
                raise _Stopped
            yield
        finally:
            self._running.discard(pid)
        if self._stopping:
            raise _Stopped

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        self._stop()

    def _stop(self) -> None:
        self._stopping = True
        for pid in self._running.copy():
            kill_tree(pid)
