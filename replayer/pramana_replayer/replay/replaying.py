"""Replays a trace and gives the verdict. It fails closed: only a process that reports a full match passes."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pramana_exporter.store import Store
from pramana_proto.errors import UsageError
from pramana_proto.trace import Trace
from pramana_proto.words import RunKind
from pramana_replayer.child import network
from pramana_replayer.jobs import runner
from pramana_replayer.jobs.corpus import Corpus
from pramana_replayer.jobs.job import Job
from pramana_replayer.jobs.runner import Ran, why_silent
from pramana_replayer.jobs.target import Target, environment
from pramana_replayer.replay.obstacles import cannot_replay, failed
from pramana_replayer.replay.results import cause
from pramana_replayer.replay.verdicts import Divergence, Replayed, Verdict
from pramana_replayer.traces.refs import Selected

_DRIVER = "pramana_replayer.replay.driver:ReplayDriver"
_WORST_FIRST = (Verdict.DIVERGED, Verdict.INCOMPLETE, Verdict.EQUIVALENT, Verdict.EXACT)


@dataclass(slots=True)
class Replayer:
    corpus: Corpus
    target: Target
    ignore_output: bool = False
    pass_through: bool = False  # the program's stdout and stderr
    variables: dict[str, str] = field(default_factory=dict)  # for the program's environment
    _seen_fresh: set[int] = field(default_factory=set)

    def replay_all(self, chosen: Sequence[Selected]) -> Iterator[tuple[int, Replayed]]:
        """Each verdict as it is ready, with its trace's place."""
        return self.corpus.map(self._replay, chosen, _crashed)

    def _replay(self, selected: Selected) -> Replayed:
        """A fork has its libraries imported ahead of the agent, which could matter to one of them.

        So its verdict stands only if a fresh process has given one like it. If the two disagree, forking ends.
        """
        trace, entries = selected.load()
        if refusal := cannot_replay(trace, self.target):
            return refusal
        replayed, forked = self._run(trace, entries, selected.store)
        if forked and _likeness(replayed) not in self._seen_fresh:
            doubted, (replayed, forked) = replayed, self._run(trace, entries, selected.store, fresh=True)
            self.corpus.forking &= _likeness(doubted) == _likeness(replayed)
        if not forked:
            self._seen_fresh.add(_likeness(replayed))
        return replayed

    def _run(self, trace: Trace, entries: list[bytes], store: Store, *, fresh: bool = False) -> tuple[Replayed, bool]:
        given = {"ignore_output": self.ignore_output, "entry": self.target.entry}
        env = environment(trace, self.target) | self.variables
        with runner.prepared(_DRIVER, given, trace, entries, store) as job:
            ran = self.corpus.run(job, self.target, env, pass_through=self.pass_through, fresh=fresh)
        if usage := ran.all("usage"):
            raise UsageError(usage[0])
        replayed, blocked = _verdict(trace, job, ran), tuple(dict.fromkeys(ran.all("blocked")))
        notes = _hints(trace, blocked) if replayed.verdict is Verdict.DIVERGED else ()
        replayed = replace(replayed, notes=notes, blocked=blocked, network_block=network.level())
        return replace(replayed, seconds=ran.seconds, output=ran.output), ran.forked


def _likeness(replayed: Replayed) -> int:
    return hash((replayed.verdict, cause(replayed)))


def _crashed(selected: Selected, reason: str) -> Replayed:
    return Replayed(selected.id, Verdict.DIVERGED, divergences=(Divergence(reason),))


def _verdict(trace: Trace, job: Job, ran: Ran) -> Replayed:
    reports = [(Replayed.from_json(r["replayed"]), "halted" in r) for r in ran.reports if "replayed" in r]
    if halted := next((replayed for replayed, halted in reports if halted), None):
        return replace(halted, id=trace.id, name=trace.open.name)
    own = [replayed for replayed, _ in reports if replayed.id == trace.id]
    # A launcher that is written in Python reports too, having made none of the calls.
    own = [replayed for replayed in own if replayed.served] or own[-1:]
    if ran.exit_code is None:
        return failed(trace, "it did not finish within the time limit, which --timeout sets")
    if not own:
        return failed(trace, why_silent(trace, ran))
    if len(own) > 1:
        return failed(trace, "the command took the recorded steps more than once")
    parts = own + [replayed for replayed, _ in reports if replayed.id != trace.id]
    if missing := set(job.children.values()) - {part.id for part in parts}:
        parts.append(failed(trace, f"the child process of trace {min(missing)} did not run to its end"))
    worst = min(parts, key=lambda part: _WORST_FIRST.index(part.verdict))
    return replace(
        worst,
        id=trace.id,
        name=trace.open.name,
        drifts=tuple(drift for part in parts for drift in part.drifts),
        served=sum(part.served for part in parts),
        redacted_matches=sum(part.redacted_matches for part in parts),
        unchecked=tuple(dict.fromkeys(name for part in parts for name in part.unchecked)),
    )


def _hints(trace: Trace, blocked: tuple[str, ...]) -> tuple[str, ...]:
    hints = []
    if trace.open.redactor and not os.environ.get("PRAMANA_REDACT"):
        hints.append(f"It was recorded with PRAMANA_REDACT={trace.open.redactor}: set that for the replay too.")
    if blocked:
        hints.append("A replay has no network. Calls to a database or an API belong in a @pramana.tool.")
    if trace.open.kind in (RunKind.ASGI, RunKind.WSGI):
        hints.append(
            "If the code has not changed: put @pramana.tool on what checks a token or uses a database, "
            "name in PRAMANA_KEEP the cookies and headers that it acts on, and record again."
        )
    if not trace.open.python.startswith("{}.{}.".format(*sys.version_info)):
        hints.append(f"It was recorded on Python {trace.open.python}, where sets may iterate in another order.")
    if not trace.open.hash_seed:
        hints.append("It was recorded without PYTHONHASHSEED, so sets may iterate in another order.")
    return tuple(hints)
