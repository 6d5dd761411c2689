"""A replay's verdicts in words."""

import shlex
from collections.abc import Iterable
from itertools import groupby

import orjson

from pramana_proto.text import counted, one_line
from pramana_replayer.jobs.target import Target
from pramana_replayer.replay.results import Results
from pramana_replayer.replay.verdicts import Divergence, Replayed, Verdict

_WIDTH = 400
_MOST_CAUSES = 10


def lines(replayed: Replayed) -> list[str]:
    steps = f"{counted(replayed.served, 'step')} served"
    redacted = f", {replayed.redacted_matches} matched on redacted values" if replayed.redacted_matches else ""
    network = f", network blocked by {replayed.network_block}" if replayed.network_block else ""
    said = [f"{replayed.verdict}: {replayed.id[:12]} {replayed.name} ({steps}{redacted}{network})"]
    for (site, decision), found in groupby(replayed.divergences, lambda d: (d.site, d.decision)):
        word = "diverged" if replayed.verdict is Verdict.DIVERGED else "stopped"
        said += [f"{word} at {', '.join(filter(None, (site, decision)))}"] * bool(site or decision)
        said += [f"  {describe(divergence)}" for divergence in found]
    said += [f"  {drift}" for drift in replayed.drifts]
    said += [f"  compared only by type: {name}" for name in replayed.unchecked]
    said += [f"  blocked a connection to {host}" for host in replayed.blocked]
    return [one_line(line, 2 * _WIDTH + 200) for line in (*said, *replayed.notes)]


def output_lines(replayed: Replayed) -> list[str]:
    return [one_line(line, _WIDTH) for line in replayed.output.splitlines()]


def describe(divergence: Divergence) -> str:
    if not divergence.path:
        return divergence.reason
    old, new = (one_line(orjson.dumps(value).decode(), _WIDTH) for value in (divergence.old, divergence.new))
    return f"{divergence.path}: recorded {old}, now {new}"


def headline(results: Results) -> str:
    parts = [f"{count:,} {verdict}" for verdict, count in results.counts.items() if count]
    parts += [f"{results.not_run:,} not run"] * bool(results.not_run)
    return f"{counted(results.selected, 'trace')}{': ' * bool(parts)}{', '.join(parts)}"


def summary(results: Results) -> list[str]:
    causes = [f"{count:7,}  {one_line(text, _WIDTH)}" for text, count in results.causes.most_common(_MOST_CAUSES)]
    return [headline(results), *causes, *unchecked(results)]


def unchecked(results: Results) -> list[str]:
    found = results.unchecked.most_common()
    return [one_line(f"compared only by type in {counted(count, 'trace')}: {name}", _WIDTH) for name, count in found]


def remedies(baselines: Iterable[str], target: Target) -> list[str]:
    """For changes to the agent's decisions, in traces that were chosen by these baselines ("" for none)."""
    commands = [f"rebaseline {shlex.quote(name)}" if name else "record" for name in baselines if name or target.command]
    return [one_line(f"If the change is intended: pramana {command} {target}", 1000) for command in commands]
