"""Checks a trace: whether it will replay, and what to change if not. Nothing of the agent's is run."""

import os
import platform
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from pramana.arguments import has_opaque
from pramana_proto.trace import Trace
from pramana_proto.words import Kind, RunKind, Status
from pramana_replayer.checks import Check, Level
from pramana_replayer.compare.survey import Survey
from pramana_replayer.replay.obstacles import cannot_replay, why_incomplete

_MOST_NAMED = 8
_FOR_GAPS = "Replay stops there. Remove the cause, and record the run again"


def replayability(trace: Trace, ref: str) -> Iterator[Check]:
    if refusal := cannot_replay(trace):
        yield Check(Level.FAIL, "trace", f"it will not replay: {refusal.divergences[0].reason}")
        return
    checks = [*_wholeness(trace), *_setting(trace), *_unrecorded(trace)]
    yield from checks
    if all(check.level is not Level.FAIL for check in checks):
        caveat = ", but see the notes" if checks else ""
        yield Check(Level.OK, "trace", f"it is complete and its chain holds, so it can replay{caveat}")
        yield Check(Level.OK, "command", _command(trace, ref))


def _wholeness(trace: Trace) -> Iterator[Check]:
    if trace.status is not Status.COMPLETE:
        for why in why_incomplete(trace):
            yield Check(Level.FAIL, "trace", ": ".join(filter(None, (why.site, why.decision, why.reason))))
        advice = "If its process has ended, `pramana flush` there may deliver the rest"
        yield Check(Level.FAIL, "trace", _FOR_GAPS if trace.gaps else advice)


def _setting(trace: Trace) -> Iterator[Check]:
    opening = trace.open
    if opening.redactor and not os.environ.get("PRAMANA_REDACT"):
        yield Check(Level.FAIL, "redactor", f"it was recorded with PRAMANA_REDACT={opening.redactor}: set that again")
    if not opening.hash_seed:
        text = "it was recorded without PYTHONHASHSEED, so sets may iterate in another order: use `pramana record`"
        yield Check(Level.NOTE, "hash seed", text)
    if opening.python and opening.python.split(".")[:2] != list(platform.python_version_tuple()[:2]):
        yield Check(Level.NOTE, "version", f"it was recorded on Python {opening.python}")


def _unrecorded(trace: Trace) -> Iterator[Check]:
    survey = Survey()
    survey.add(trace)
    if survey.hosts:
        text = f"it reached {_names(survey.hosts)} outside any tool, which a replay blocks"
        yield Check(Level.NOTE, "network", f"{text}: unless that is telemetry, make the call in a @pramana.tool")
    if survey.unwrapped:
        text = f"a model asked for {_names(survey.unwrapped)}, which left no step and so would run in a replay"
        yield Check(Level.NOTE, "tools", f"{text}: use @pramana.tool or PRAMANA_TOOLS")
    if nested := {s.start.name for s in trace.steps if s.start.kind == Kind.TOOL and s.end and s.end.link}:
        yield Check(Level.NOTE, "runs", f"{_names(nested)} is served whole: replay its own traces to check its code")
    given = trace.input.tree() if trace.input and trace.open.kind == RunKind.FUNCTION else {}
    if opaque := [name for name, tree in given.items() if has_opaque(tree)]:
        text = f"{_names(opaque)} could not be recorded, so --entry passes a stand-in: `-- COMMAND` keeps the real one"
        yield Check(Level.NOTE, "arguments", text)
    if trace.open.kind in (RunKind.ASGI, RunKind.WSGI):
        text = "it replays only if its auth and state reads are tools: otherwise put @pramana.run inside them"
        yield Check(Level.NOTE, "request", text)


def _command(trace: Trace, ref: str) -> str:
    """Only shown: nothing is run on a trace's word."""
    opening = trace.open
    if opening.kind == RunKind.SCRIPT and ":" in opening.link:
        return f"it is a child process: replay trace {opening.link.partition(':')[0][:12]}, or run it as its parent did"
    if opening.name == "pytest" and Path(ref).parent.parent.name == "baselines":
        return "python -m pytest, whose plugin replays it"
    if opening.kind == RunKind.SCRIPT:
        program = [_script(trace)] if opening.name.endswith(".py") else ["-m", opening.name]
        target = "-- " + shlex.join(["python", *program])
    elif opening.kind == RunKind.FUNCTION:
        target = f"--entry {shlex.quote(f'{opening.module}:{opening.name}')}"
    else:
        target = "--entry MODULE:APP"
    return f"pramana replay {shlex.quote(ref)} {target}"


def _script(trace: Trace) -> str:
    """A run's name has no folder, but the call sites in its script do."""
    files = {step.start.file for step in trace.steps if os.path.basename(step.start.file) == trace.open.name}
    inside = [Path(file).relative_to(Path.cwd()) for file in files if Path(file).is_relative_to(Path.cwd())]
    return str(inside[0]) if len(inside) == 1 else trace.open.name


def _names(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
