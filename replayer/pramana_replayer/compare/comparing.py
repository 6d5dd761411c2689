"""Compares one trace, in a process tree of its own. It fails closed: a run that does not report was not compared."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryDirectory
from time import time_ns

import msgspec

from pramana_exporter.store import Filter, Store
from pramana_proto.errors import UsageError
from pramana_proto.trace import Trace
from pramana_proto.words import Kind, RunKind, Status
from pramana_replayer.child import network
from pramana_replayer.compare import stored
from pramana_replayer.compare.allowance import Allowance
from pramana_replayer.compare.comparison import Comparison, Heading, Options, to_json
from pramana_replayer.compare.live import connector
from pramana_replayer.compare.outcomes import How, Spend, TraceComparison
from pramana_replayer.jobs import runner
from pramana_replayer.jobs.corpus import Corpus
from pramana_replayer.jobs.job import Job
from pramana_replayer.jobs.runner import Ran, why_silent
from pramana_replayer.jobs.target import Target, environment
from pramana_replayer.replay.cutting_short import was_given_up, was_interrupted
from pramana_replayer.replay.obstacles import cannot_replay, why_incomplete
from pramana_replayer.traces.refs import Selected

_DRIVER = "pramana_replayer.compare.live.driver:CompareDriver"
_LATER = "after the run's end"


@dataclass(frozen=True, slots=True)
class Comparer:
    corpus: Corpus
    target: Target
    options: Options
    selected: frozenset[str]  # the ids of the whole corpus, other shards' included
    pass_through: bool = False  # the program's stdout and stderr

    def compare_all(self, chosen: Sequence[Selected], store: Store, change_id: str) -> Comparison:
        """Each trace is stored as soon as it is finished, so Ctrl-C keeps those."""
        heading = Heading(os.urandom(16).hex(), time_ns(), change_id, len(chosen), self.options)
        comparison = stored.begin(store, heading)
        with TemporaryDirectory(prefix="pramana-") as folder:
            work = partial(self._compare, Allowance(os.path.join(folder, "calls"), self.options.max_calls))
            for place, compared in self.corpus.map(work, chosen, lambda one, why: TraceComparison(one.id, problem=why)):
                stored.keep(store, heading.id, place, compared)
        return comparison

    def _compare(self, allowance: Allowance, selected: Selected) -> TraceComparison:
        trace, entries = selected.load()
        compared = self._refusal(trace, allowance) or self._run(trace, entries, selected.store, allowance)
        if compared.compared:
            compared = self._with_other_traces(compared, trace, selected.store)
        return replace(compared, id=trace.id, name=trace.open.name, head=trace.head.hex())

    def _with_other_traces(self, compared: TraceComparison, trace: Trace, store: Store) -> TraceComparison:
        """Add the steps that the run left to traces which are not selected: nested runs, and work after its end."""
        left_out, problems = list[str](), [compared.problem]
        later = {found.id: "" for found in store.find(Filter(linked_from=trace.id, name="background"))}
        waiting, seen = [*(_nested_runs(trace) | later).items()], set[str]()
        for other_id, name in waiting:
            if other_id in self.selected or other_id in seen:
                continue
            seen.add(other_id)
            if store.summary(other_id) is None:
                problems.append(f"the run {name} has a trace of its own, which is not here")
                continue
            other, where = store.trace(other_id), f"inside the run {name}" if name else _LATER
            called = [step.start for step in other.steps if step.start.kind == Kind.MODEL or not name]
            left_out += [f"{start.model or start.name} {where}" for start in called]
            problems += [f"a model is called {where}, which has a trace of its own" for start in called if start.model]
            waiting += _nested_runs(other).items()
        problem = next(filter(None, problems), "")
        return replace(compared, not_exercised=(*compared.not_exercised, *left_out), problem=problem)

    def _refusal(self, trace: Trace, allowance: Allowance) -> TraceComparison | None:
        """The comparison, if there is one without running anything."""
        calls_a_model = any(step.start.kind == Kind.MODEL for step in trace.steps)
        if trace.open.kind == RunKind.LINKED and not calls_a_model:
            return TraceComparison(trace.id, not_exercised=tuple(f"{s.start.name} {_LATER}" for s in trace.steps))
        if refusal := cannot_replay(trace, self.target):
            problem = refusal.divergences[0].reason
        elif trace.status is not Status.COMPLETE:
            problem = why_incomplete(trace)[0].reason
        elif was_interrupted(trace):
            problem = "the recorded run was interrupted with Ctrl-C, so it has no end to compare"
        elif self.target.entry and was_given_up(trace):
            problem = "the recorded run was given up by its caller, so it has no end to compare"
        elif trace.open.redactor and not os.environ.get("PRAMANA_REDACT"):
            problem = f"it was recorded with PRAMANA_REDACT={trace.open.redactor}: set that for the comparison too"
        elif allowance.used_up and calls_a_model:
            problem = allowance.reason
        else:
            return None
        return TraceComparison(trace.id, problem=problem)

    def _run(self, trace: Trace, entries: list[bytes], store: Store, allowance: Allowance) -> TraceComparison:
        closed = not self.options.live_tools
        given = {"asked": to_json(self.options), "tally": allowance.file}
        env = environment(trace, self.target, stand_in_credentials=False)
        with (
            runner.prepared(_DRIVER, given, trace, entries, store) as job,
            connector.serving(job.folder) if closed and network.seccomp() else nullcontext(),
        ):
            ran = self.corpus.run(job, self.target, env, pass_through=self.pass_through, block_network=closed)
        if usage := ran.all("usage"):
            raise UsageError(usage[0])
        reports = [*ran.given_up, *ran.reports]
        live, control = (
            sum((msgspec.convert(report[key], Spend) for report in reports if key in report), Spend())
            for key in ("live", "control")
        )
        blocked, level = tuple(dict.fromkeys(ran.all("blocked"))), network.level() if closed else ""
        return replace(_gathered(trace, job, ran), live=live, control=control, blocked=blocked, network=level)


def _nested_runs(trace: Trace) -> dict[str, str]:
    """Their names, by the ids of their traces."""
    tools = (step for step in trace.steps if step.start.kind == Kind.TOOL)
    return {step.end.link: step.start.name for step in tools if step.end and step.end.link}


def _gathered(trace: Trace, job: Job, ran: Ran) -> TraceComparison:
    reports = [(msgspec.convert(r["compared"], TraceComparison), r) for r in ran.reports if "compared" in r]
    # A launcher that is written in Python reports too, having taken no step.
    parts = [part for part, report in reports if report.get("steps", True) or part.id != trace.id]
    own = [part for part in parts if part.id == trace.id]
    if any("halted" in report for _, report in reports):
        problem = ""
    elif ran.exit_code is None:
        problem = "it did not finish within the time limit, which --timeout sets"
    elif not own and reports and not trace.steps:
        parts, problem = [reports[-1][0]], ""
    elif not own:
        reason = _made_no_call(reports[-1][0]) if reports else why_silent(trace, ran) + _last_words(ran)
        return TraceComparison(trace.id, problem=reason, agent_failed=True)
    elif len(own) > 1:
        problem = "the command took the recorded steps more than once"
    else:
        missing = set(job.children.values()) - {part.id for part in parts}
        problem = "a child process of the recording did not run to its end" * bool(missing)
    return _joined(trace.id, parts, problem)


def _made_no_call(compared: TraceComparison) -> str:
    errors = [str(change.new) for change in compared.steps[-1].changes if change.how is How.FAILED]
    return ": ".join(["the agent made none of the recorded calls", *errors])


def _last_words(ran: Ran) -> str:
    lines = ran.output.strip().splitlines() if ran.all("crashed") else []
    return f" ({lines[-1][:300]})" if lines else ""


def _joined(trace_id: str, parts: list[TraceComparison], problem: str) -> TraceComparison:
    """A trace's comparison together with those of its child processes."""
    whole = TraceComparison(trace_id, problem=problem)
    for part in parts:
        added = ("compared", "findings", "noise", "prose", "steps", "not_exercised", "recorded")
        whole = replace(
            whole,
            **{name: getattr(whole, name) + getattr(part, name) for name in added},
            counts={outcome: count + part.counts[outcome] for outcome, count in whole.counts.items()},
            unchecked=tuple(dict.fromkeys(whole.unchecked + part.unchecked)),
            problem=whole.problem or part.problem,
        )
    return whole
