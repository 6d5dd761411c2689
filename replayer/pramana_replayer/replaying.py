"""Replays a trace and gives the verdict. It fails closed: only a process that reports a full match passes."""

import os
from dataclasses import dataclass, replace

from pramana_exporter.store import Store
from pramana_proto.errors import UsageError
from pramana_proto.trace import Trace
from pramana_proto.words import RunKind
from pramana_replayer import network, runner
from pramana_replayer.job import Job
from pramana_replayer.refs import Selected
from pramana_replayer.replay_mode import why_incomplete
from pramana_replayer.runner import Ran
from pramana_replayer.target import Target, environment
from pramana_replayer.verdicts import Divergence, Replayed, Verdict

_DRIVER = "pramana_replayer.replay_driver:ReplayDriver"
_WORST_FIRST = (Verdict.DIVERGED, Verdict.INCOMPLETE, Verdict.EQUIVALENT, Verdict.EXACT)


@dataclass(frozen=True, slots=True)
class Options:
    ignore_output: bool = False
    pass_through: bool = False  # the program's stdout and stderr
    timeout: float | None = None


def replay(selected: Selected, store: Store, target: Target, options: Options) -> Replayed:
    trace, entries = runner.load(selected)
    if refusal := cannot_replay(trace, target):
        return refusal
    given = {"ignore_output": options.ignore_output, "entry": target.entry}
    with runner.prepared(_DRIVER, given, trace, entries, store) as job:
        ran = runner.run(
            job, target, environment(trace, target), timeout=options.timeout, pass_through=options.pass_through
        )
    if usage := ran.all("usage"):
        raise UsageError(usage[0])
    replayed, blocked = _verdict(trace, job, ran), tuple(dict.fromkeys(ran.all("blocked")))
    notes = _hints(trace, blocked) if replayed.verdict is Verdict.DIVERGED else ()
    return replace(
        replayed, notes=notes, blocked=blocked, network_block=network.level(), seconds=ran.seconds, output=ran.output
    )


def cannot_replay(trace: Trace, target: Target) -> Replayed | None:
    """The verdict, if there is one without running anything."""
    if trace.broken and not trace.broken.missing:
        return _failed(trace, f"the trace fails verification, so nothing was run: {trace.broken}")
    if trace.erased:
        return _failed(trace, "the trace's payloads were erased or withheld", Verdict.INCOMPLETE)
    if trace.input is None:
        return Replayed(trace.id, Verdict.INCOMPLETE, trace.open.name, why_incomplete(trace))
    if trace.open.kind == RunKind.LINKED:
        parent = trace.open.link.partition(":")[0]
        return _failed(
            trace, f"this is a {trace.open.name} trace of {parent}, with no start of its own", Verdict.INCOMPLETE
        )
    if option := target.skips_start_up:
        return _failed(trace, f"`python {option}` never loads the instrumentation, so nothing was run: leave it out")
    return None


def _verdict(trace: Trace, job: Job, ran: Ran) -> Replayed:
    reports = [(Replayed.from_json(r["replayed"]), "halted" in r) for r in ran.reports if "replayed" in r]
    if halted := next((replayed for replayed, halted in reports if halted), None):
        return replace(halted, id=trace.id, name=trace.open.name)
    own = [replayed for replayed, _ in reports if replayed.id == trace.id]
    # A launcher that is written in Python reports too, having made none of the calls.
    own = [replayed for replayed in own if replayed.served] or own[-1:]
    if ran.exit_code is None:
        return _failed(trace, f"it did not finish in {ran.seconds:.0f} s")
    if not own:
        return _failed(trace, why_silent(trace, ran))
    if len(own) > 1:
        return _failed(trace, "the command took the recorded steps more than once")
    parts = own + [replayed for replayed, _ in reports if replayed.id != trace.id]
    if missing := set(job.children.values()) - {part.id for part in parts}:
        parts.append(_failed(trace, f"the child process of trace {min(missing)} did not run to its end"))
    worst = min(parts, key=lambda part: _WORST_FIRST.index(part.verdict))
    drifts = tuple(drift for part in parts for drift in part.drifts)
    return replace(worst, id=trace.id, name=trace.open.name, drifts=drifts, served=sum(part.served for part in parts))


def why_silent(trace: Trace, ran: Ran) -> str:
    if not ran.all("attached"):
        return "the command never loaded the instrumentation: it must run a Python that has pramana-otel installed"
    if crashed := ran.all("crashed"):
        return f"the program raised {crashed[0]} before it called {trace.open.name}"
    if trace.open.kind != RunKind.SCRIPT and not (ran.exit_code or 0) < 0:
        return f"the program ended without a whole call of {trace.open.name}: --entry can call it directly"
    return f"the process died before the run's end, with exit code {ran.exit_code}"


def _hints(trace: Trace, blocked: tuple[str, ...]) -> tuple[str, ...]:
    hints = []
    if trace.open.redactor and not os.environ.get("PRAMANA_REDACT"):
        hints.append(f"It was recorded with PRAMANA_REDACT={trace.open.redactor}: set that for the replay too.")
    if blocked:
        hints.append("A replay has no network. Calls to a database or an API belong in a @pramana.tool.")
    if trace.open.kind in (RunKind.ASGI, RunKind.WSGI):
        hints.append(
            "A request replays only if its auth and state reads are tools. Otherwise put @pramana.run inside them."
        )
    if not trace.open.hash_seed:
        hints.append("It was recorded without PYTHONHASHSEED, so sets may iterate in another order.")
    return tuple(hints)


def _failed(trace: Trace, reason: str, verdict: Verdict = Verdict.DIVERGED) -> Replayed:
    return Replayed(trace.id, verdict, trace.open.name, (Divergence(reason),))
