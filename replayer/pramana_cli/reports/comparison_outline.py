"""What the terminal and Markdown reports of a comparison say. Every line is already safe for a terminal."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pramana_cli.views.wording import compact
from pramana_proto.text import counted, one_line
from pramana_replayer.compare.comparison import Comparison, Group, Totals
from pramana_replayer.compare.outcomes import Change, Finding, How, Outcome, Prose, Spend

MOST_GROUPS, MOST_CHANGES, MOST_PROSE, MOST_LISTED = 15, 4, 5, 10
_WIDTH = 100


@dataclass(frozen=True, slots=True)
class Section:
    subject: str  # may be the model's words
    rest: str
    lines: list[str]
    tone: str = ""  # finding, noise, trouble, or nothing


def headline(totals: Totals) -> str:
    traces = counted(totals.traces, "trace")
    if totals.findings:
        said = f"{counted(totals.findings, 'finding')} in {totals.flagged:,} of {traces}"
    elif not totals.compared:
        return f"Nothing was compared, of {traces}"
    else:
        said = f"No finding in {traces}"
    return f"{said}; {totals.uncompared:,} not compared in full" if totals.uncompared else said


def facts(comparison: Comparison) -> list[tuple[str, str]]:
    heading, totals = comparison.heading, comparison.totals
    options = heading.options
    closed = " or ".join(totals.networks)
    rows = {
        "change": heading.change_id,
        "model": ", ".join(f"{old} → {new}" if old else new for old, new in options.models.items()),
        "steps": f"{totals.compared:,} compared"
        + "".join(f", {count:,} {outcome}" for outcome, count in totals.counts.items() if count),
        "tools": "ran live, with the network open"
        if options.live_tools
        else "served from the recordings" + (f"; network closed by {closed}" if closed else ""),
        "shard": "{} of {}".format(*options.shard) * (options.shard[1] > 1),
        "ignored": ", ".join(options.ignore),
        "allowed": ", ".join(options.allow_hosts),
        "recording": _spent(totals.recorded),
        "new run": _spent(totals.live),
        "controls": _spent(totals.control) if options.control_runs else "off",
        "stored as": heading.id,
    }
    return [(name, one_line(text, 1000)) for name, text in rows.items() if text]


def sections(comparison: Comparison) -> Iterator[Section]:
    totals = comparison.totals
    for groups, tone in ((totals.groups, "finding"), (totals.noise, "noise")):
        yield from (_group(group, totals, tone) for group in groups[:MOST_GROUPS])
        if rest := groups[MOST_GROUPS:]:
            titles = Counter({group.title: group.traces for group in rest})
            yield Section("", f"{counted(len(rest), 'more kind')} of {tone}", _listed(titles, "trace"), tone)
    if totals.prose:
        changed = ((trace.id, prose) for trace in comparison.traces for prose in trace.prose)
        lines = [line for example in islice(changed, MOST_PROSE) for line in prose_lines(*example)]
        lines += ["The JSON and HTML reports have the rest."] * (totals.prose > MOST_PROSE)
        yield Section("", f"Prose changed in {counted(totals.prose, 'place')}", lines)
    if totals.problems:
        yield Section("", "Not compared", _listed(totals.problems, "trace"), "trouble")
    if totals.not_exercised:
        advice = "To compare the calls inside a tool, declare it with enter=True and record again."
        lines = [*_listed(totals.not_exercised, "call"), advice]
        yield Section("", "Not exercised", lines, "trouble")
    if totals.unchecked:
        lines = [*_listed(totals.unchecked, "trace"), "These cannot be recorded: pass what identifies them as well."]
        yield Section("", "Compared only by type", lines, "trouble")
    if totals.blocked:
        advice = "Wrap the caller in @pramana.tool and record again, or let it through with --allow-host."
        yield Section(
            "", "Connections that the sandbox refused", [*_listed(totals.blocked, "trace"), advice], "trouble"
        )


def finding_lines(finding: Finding) -> list[str]:
    step = finding.step
    where = "the result" if step.kind == "result" else f"{step.kind} {step.name} at {step.site}"
    where += f", agent {step.agent}" * bool(step.agent) + f" (step {step.recorded})" * bool(step.recorded)
    lines = [one_line(where), *(f"  {change_line(change)}" for change in step.changes[:MOST_CHANGES])]
    if len(step.changes) > MOST_CHANGES:
        lines.append(f"  and {counted(len(step.changes) - MOST_CHANGES, 'more difference')}")
    lines.append(f"  control {finding.control.verdict}: {one_line(finding.control.note)}")
    lines += [f"    {change_line(change)}" for change in finding.control.changes[:MOST_CHANGES]]
    if followed := Counter(step.outcome for step in finding.consequences):
        lines.append("  then " + ", ".join(f"{counted(count, 'step')} {what}" for what, count in followed.items()))
    return lines


def change_line(change: Change) -> str:
    old, new = _around_the_difference(compact(change.old), compact(change.new))
    said = {
        How.CHANGED: f"recorded {old}, now {new}",
        How.ADDED: f"not recorded, now {new}",
        How.MISSING: f"recorded {old}, now missing",
        How.MOVED: f"now comes before {one_line(str(change.old))}, which was moved or dropped",
        How.FAILED: f"now fails with {one_line(str(change.new), 300)}",
        How.RECOVERED: f"no longer fails with {one_line(str(change.old), 300)}",
    }
    return f"{one_line(change.subject + change.path, _WIDTH)}: {said[change.how]}"


def prose_lines(trace_id: str, prose: Prose) -> list[str]:
    old, new = _around_the_difference(prose.old, prose.new)
    where = one_line(f"{trace_id[:12]}  {prose.subject}" + f" at {prose.site}" * bool(prose.site))
    return [where, *[f"  - {old}"] * bool(old), *[f"  + {new}"] * bool(new)]


def _group(group: Group, totals: Totals, tone: str) -> Section:
    lines = []
    for trace_id, finding in group.examples[: 1 if group.outcome is Outcome.UNSTABLE else None]:
        first, *rest = finding_lines(finding)
        lines += [f"{trace_id[:12]}  {first}", *rest]
    if group.controls.total() > len(group.examples) and tone == "finding":
        lines.append("controls in all: " + ", ".join(f"{n:,} {verdict}" for verdict, n in group.controls.most_common()))
    if group.outcome is Outcome.HALTED and (names := _reworded_arguments(group.examples[0][1])):
        options = " ".join(f"--ignore {shlex.quote(name)}" for name in names)
        lines.append(one_line(f"If this only passes on the model's prose, as in saving a reply: {options}", 1000))
    rest_of_title = f"in {group.traces:,} of {counted(totals.traces, 'trace')} ({group.outcome})"
    return Section(one_line(group.title), rest_of_title, lines, tone)


def _reworded_arguments(finding: Finding) -> list[str]:
    """As `--ignore` names them, if a tool's arguments differ in nothing but text of several words."""
    changes = finding.step.changes
    if finding.step.kind == "tool" and all(isinstance(v, str) and " " in v for c in changes for v in (c.old, c.new)):
        return list(dict.fromkeys(change.subject + re.sub(r"\[\d*\]", "", change.path) for change in changes))
    return []


def _listed(counts: Counter[str], unit: str) -> list[str]:
    lines = [f"{counted(count, unit)}: {one_line(text, 400)}" for text, count in counts.most_common(MOST_LISTED)]
    return lines + [f"and {len(counts) - MOST_LISTED:,} more"] * (len(counts) > MOST_LISTED)


def _around_the_difference(old: str, new: str) -> tuple[str, str]:
    """Two long texts, each cut so that the place where they part is in view."""
    shared = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    start = shared - _WIDTH // 3 if shared > _WIDTH // 2 and max(len(old), len(new)) > _WIDTH else 0
    lead = "…" * bool(start)
    return lead + one_line(old[start:], _WIDTH), lead + one_line(new[start:], _WIDTH)


def _spent(spend: Spend) -> str:
    usage = spend.usage
    return f"{counted(spend.calls, 'model call')}, {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
