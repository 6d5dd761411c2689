"""Records a baseline's runs again, live, each with its recorded input. Nothing here moves the baseline."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import orjson

from pramana.capture import served_tree
from pramana_exporter.settings import pin_hash_seed
from pramana_exporter.store import Store
from pramana_proto.errors import PramanaError, UsageError
from pramana_proto.trace import Trace
from pramana_proto.values import from_tree
from pramana_proto.words import Kind, Outcome, RunKind
from pramana_replayer.baselines import why_unfit
from pramana_replayer.jobs import runner
from pramana_replayer.jobs.job import STDIN
from pramana_replayer.jobs.recording import TO_THE_STORE, record
from pramana_replayer.jobs.runner import why_silent
from pramana_replayer.jobs.target import Target, job_variables
from pramana_replayer.replay.obstacles import cannot_replay
from pramana_replayer.traces.refs import Selected

_DRIVER = "pramana_replayer.baselines.driver:RerecordDriver"
OpenStore = Callable[[], Store]  # each time with what has been recorded by then


class FailedRecordingError(PramanaError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the recording failed, so the baseline stays as it was: {reason}")


@dataclass(frozen=True, slots=True)
class Effects:
    """What the runs did when they were last recorded, and so are likely to do again."""

    model_calls: int
    tool_calls: int  # other than read-only ones


def check(old: Sequence[Selected], target: Target) -> Effects:
    """Before anything runs for real."""
    model_calls = tool_calls = 0
    for selected in old:
        trace = selected.load()[0]
        if reason := _why_not(trace, target):
            raise UsageError(f"trace {trace.id[:12]} cannot be recorded again: {reason}")
        model_calls += sum(step.start.kind == Kind.MODEL for step in trace.steps)
        tool_calls += sum(step.start.kind == Kind.TOOL and not step.start.read_only for step in trace.steps)
    return Effects(model_calls, tool_calls)


def record_again(old: Sequence[Selected], target: Target, open_store: OpenStore) -> Iterator[str]:
    """The id of each new trace. With no `old` ones, those of one plain run of the command."""
    os.environ |= TO_THE_STORE
    if not old:
        yield from _record_first(target, open_store)
    pin_hash_seed()
    scripts_done = False
    for selected in old:
        trace, entries = selected.load()
        if scripts_done and trace.open.kind == RunKind.SCRIPT:
            continue
        with runner.prepared(_DRIVER, {"entry": target.entry}, trace, entries, selected.store) as job:
            (job.folder / STDIN).write_bytes(_stdin(trace))
            env = os.environ | job_variables(target)
            ran = runner.Launch(job, target, env, timeout=None, pass_through=True, block_network=False).run()
        if usage := ran.all("usage"):
            raise UsageError(usage[0])
        with open_store() as store:
            new = [store.trace(trace_id) for trace_id in ran.all("recorded") if store.summary(trace_id)]
        if not new:
            raise FailedRecordingError(_NO_STEP if ran.all("recorded") and not ran.exit_code else _died(trace, ran))
        if reason := why_unfit(new[0]) or _failure(new[0]) * (_failure(new[0]) != _failure(trace)):
            raise FailedRecordingError(f"trace {new[0].id[:12]}: {reason}")
        # A command with arguments of its own would only do the same for each of the others.
        scripts_done |= any(ran.all("own_arguments"))
        yield new[0].id


_REFUSED = ("401", "403")
_NO_STEP = "it called no model and no @pramana.tool"


def _record_first(target: Target, open_store: OpenStore) -> list[str]:
    if target.entry:
        raise UsageError("there is no such baseline, so --entry has no recorded input: start one with `-- COMMAND`")
    recorded = record(target.argv)
    if recorded.exit_code or not recorded.trace_ids:
        raise FailedRecordingError(f"it exited with code {recorded.exit_code}" if recorded.exit_code else _NO_STEP)
    with open_store() as store:
        for trace in map(store.trace, recorded.trace_ids):
            if ":" not in trace.open.link and (reason := why_unfit(trace) or _failure(trace)):
                raise FailedRecordingError(f"trace {trace.id[:12]}: {reason}")
    return recorded.trace_ids


def _why_not(trace: Trace, target: Target) -> str:
    if refusal := cannot_replay(trace, target):
        return refusal.divergences[0].reason
    if trace.open.redactor and not os.environ.get("PRAMANA_REDACT"):
        return f"it was recorded with PRAMANA_REDACT={trace.open.redactor}: set that again"
    if trace.open.redacted:
        return "its input was redacted, and must not reach live tools: record a new run, and use `baseline set`"
    if trace.open.kind in (RunKind.ASGI, RunKind.WSGI) and not target.entry:
        return "it is a request: name the application with --entry MODULE:NAME"
    return ""


def _died(trace: Trace, ran: runner.Ran) -> str:
    return f"it exited with code {ran.exit_code}" if ran.exit_code else why_silent(trace, ran)


def _failure(trace: Trace) -> str:
    """How the run failed, if it did. A baseline that holds a failure on purpose may fail in the same way again."""
    if trace.close is None or trace.close.outcome != Outcome.RETURNED:
        return f"it raised {trace.close.detail}" if trace.close else "it has no end"
    value = (trace.result or {}).get("value")
    if trace.open.kind == RunKind.SCRIPT:
        return f"it exited with code {value}" * bool(value)
    is_request = trace.open.kind in (RunKind.ASGI, RunKind.WSGI) and isinstance(value, dict)
    status = str(value.get("status", "")) if is_request and value else ""
    advice = ". A request's credentials are not recorded: send it anew, and use `baseline set`" * (status in _REFUSED)
    return f"it answered with status {status}{advice}" * status.startswith(("4", "5"))


def _stdin(trace: Trace) -> bytes:
    pieces = (from_tree(served_tree(orjson.dumps(read.value))) for read in trace.reads if read.name == "stdin")
    return b"".join(piece for piece in pieces if isinstance(piece, bytes))
