"""A replay's verdicts, for the terminal and as JSON."""

from collections.abc import Sequence
from itertools import groupby

import orjson

from pramana_cli.text import one_line
from pramana_replayer.target import Target
from pramana_replayer.verdicts import Divergence, Replayed, Verdict

_WIDTH = 400


def as_json(results: Sequence[Replayed]) -> bytes:
    return orjson.dumps({"traces": results}, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def as_html(results: Sequence[Replayed]) -> bytes:
    from pramana_cli.web.reports import replay_page

    return replay_page(results).encode()


def text(replayed: Replayed, target: Target) -> str:
    steps = f"{replayed.served} step{'s' * (replayed.served != 1)} served"
    redacted = f", {replayed.redacted_matches} matched on redacted values" if replayed.redacted_matches else ""
    network = f", network blocked by {replayed.network_block}" if replayed.network_block else ""
    lines = [f"{replayed.verdict}: {replayed.id[:12]} {replayed.name} ({steps}{redacted}{network})"]
    for (site, decision), found in groupby(replayed.divergences, lambda d: (d.site, d.decision)):
        word = "diverged" if replayed.verdict is Verdict.DIVERGED else "stopped"
        lines += [f"{word} at {', '.join(filter(None, (site, decision)))}"] * bool(site or decision)
        lines += [f"  {describe(divergence)}" for divergence in found]
    lines += [f"  {drift}" for drift in replayed.drifts]
    lines += [f"  blocked a connection to {host}" for host in replayed.blocked]
    lines += replayed.notes
    if replayed.verdict is Verdict.DIVERGED and replayed.divergences[0].decision and target.command:
        lines.append(f"If the change is intended: pramana record {target}")
    return "\n".join(one_line(line, 2 * _WIDTH + 200) for line in lines)


def describe(divergence: Divergence) -> str:
    if not divergence.path:
        return divergence.reason
    old, new = (one_line(orjson.dumps(value).decode(), _WIDTH) for value in (divergence.old, divergence.new))
    return f"{divergence.path}: recorded {old}, now {new}"
