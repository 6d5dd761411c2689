"""How the end of a replayed run differs from the recorded one."""

import re
from itertools import islice
from textwrap import shorten
from typing import Any

import orjson

from pramana.seam import Captured
from pramana_proto.trace import Step, Trace, site_of
from pramana_proto.words import Outcome, RunKind
from pramana_replayer.replay.differences import differences, explained, within_json
from pramana_replayer.replay.expected import label
from pramana_replayer.replay.verdicts import Divergence

_REQUESTS = (RunKind.ASGI, RunKind.WSGI)
_HIDE_CURSOR = "\x1b[?25l"  # which comes ahead of a first frame, if there is time for one
_ERASURE = re.compile(r"(?:\r?(\x1b\[1A)|\r)\x1b\[2K")  # of this line, or of the one above


def ended_early(trace: Trace, left: list[Step], outcome: Outcome, result: Captured, detail: str) -> Divergence:
    ending = orjson.loads(result.data or b"{}")
    response = ending.get("value") if trace.open.kind in _REQUESTS else None
    how = f"answered with status {response.get('status')}" if isinstance(response, dict) else "ended"
    if outcome is Outcome.RAISED:
        text = error.get("text") if isinstance(error := ending.get("error"), dict) else None
        how = f"raised {detail} ({shorten(text, 200)})" if text and isinstance(text, str) else f"raised {detail}"
    more = f" and {len(left) - 1} more" if len(left) > 1 else ""
    return Divergence(f"the run {how} without this recorded step{more}", str(left[0].site), label(left[0]))


def other_result(trace: Trace, outcome: Outcome, result: Captured, printed: str | None) -> list[Divergence]:
    """`printed` is the output that came ahead of the result, or None if output is not compared."""
    assert trace.result is not None and trace.close is not None
    recorded, now = _named(trace.result, trace), _named(orjson.loads(result.data or b"{}"), trace)
    if printed is None:
        now["stdout"] = recorded["stdout"] = ""
    elif "stdout" in now:
        now["stdout"], recorded["stdout"] = (
            _left_on_screen(printed + now["stdout"]),
            _left_on_screen(recorded["stdout"]),
        )
    found = tuple(islice(differences(recorded, now, embedded=trace.close.redacted), 5))
    if not found and outcome == trace.close.outcome:
        return []
    site = str(site_of(trace.open)) if trace.open.function else ""
    return explained(Divergence("it differs", site, "the result"), within_json(found))


def _left_on_screen(output: str) -> str:
    """Without the lines that were erased again. How many frames a spinner draws depends on how long it waits."""
    parts = _ERASURE.split(output.replace(_HIDE_CURSOR, ""))
    lines = parts[0].split("\n")
    for goes_up, text in zip(parts[1::2], parts[2::2], strict=True):
        lines[-2 if goes_up else -1 :] = text.split("\n")
    return "\n".join(lines)


def _named(result: dict[str, Any], trace: Trace) -> dict[str, Any]:
    name = "result" if trace.open.kind in (RunKind.FUNCTION, *_REQUESTS) else "exit code"
    return {name if key == "value" else key: value for key, value in result.items()}
