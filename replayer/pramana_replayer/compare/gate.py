"""Whether a comparison lets a change through."""

from collections.abc import Mapping, Sequence

from pramana_proto.errors import UsageError
from pramana_replayer.compare.comparison import Comparison
from pramana_replayer.compare.outcomes import Outcome

FINE, AGENT_FAILED, GATE_MET, NOT_COMPLETED = 0, 1, 5, 7


def outcome_named(text: str) -> str:
    word = text.strip().lower().replace("behavioral", "behavioural")
    known = [outcome.value for outcome in Outcome if outcome is not Outcome.UNCHANGED]
    if word not in known:
        raise UsageError(f"--fail-on takes one of {', '.join(known)}, and not {text!r}")
    return word


def meets(fail_on: Sequence[str], findings: int, counts: Mapping[str, int]) -> bool:
    """Failing on a milder outcome is a stricter gate, so it fails on findings too. Only `errored` is a looser one."""
    return any(counts[outcome] or (findings and outcome != Outcome.ERRORED) for outcome in fail_on)


def exit_code(comparison: Comparison, *, interrupted: bool = False) -> int:
    totals, fail_on = comparison.totals, comparison.heading.options.fail_on
    if meets(fail_on, totals.findings, totals.counts):
        return GATE_MET
    if totals.agent_failed:
        return AGENT_FAILED
    if interrupted or (totals.uncompared and (fail_on or not totals.compared)):
        return NOT_COMPLETED
    return FINE
