"""What keeps a trace from replaying, or from replaying to its end, whatever the code does."""

from pramana_proto.trace import Trace
from pramana_proto.words import RunKind
from pramana_replayer.jobs.target import Target
from pramana_replayer.replay.expected import label
from pramana_replayer.replay.verdicts import Divergence, Replayed, Verdict


def cannot_replay(trace: Trace, target: Target | None = None) -> Replayed | None:
    """The verdict, if there is one without running anything."""
    if trace.broken and not trace.broken.missing:
        return failed(trace, f"the trace fails verification, so nothing was run: {trace.broken}")
    if trace.erased:
        return failed(trace, "the trace's payloads were erased or withheld", Verdict.INCOMPLETE)
    if trace.input is None:
        return Replayed(trace.id, Verdict.INCOMPLETE, trace.open.name, why_incomplete(trace))
    if trace.open.kind == RunKind.LINKED:
        parent = trace.open.link.partition(":")[0]
        return failed(
            trace, f"this is a {trace.open.name} trace of {parent}, with no start of its own", Verdict.INCOMPLETE
        )
    if option := target and target.skips_start_up:
        return failed(trace, f"`python {option}` never loads the instrumentation, so nothing was run: leave it out")
    return None


def why_incomplete(trace: Trace) -> tuple[Divergence, ...]:
    reasons = [f"the trace has a gap: {gap.detail}" for gap in trace.gaps[:5]]
    reasons += [f"the trace is not whole: {trace.broken}"] if trace.broken else []
    started = [
        Divergence("it started, and the trace has no end for it", str(s.site), label(s))
        for s in trace.steps
        if not s.end
    ]
    reasons = reasons or ["the trace has no end: its process was killed, or is still running"]
    return (*map(Divergence, reasons), *started[:5])


def failed(trace: Trace, reason: str, verdict: Verdict = Verdict.DIVERGED) -> Replayed:
    return Replayed(trace.id, verdict, trace.open.name, (Divergence(reason),))
