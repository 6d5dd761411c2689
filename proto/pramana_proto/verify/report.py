"""Findings in words and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pramana_proto.text import counted
from pramana_proto.verify.findings import Findings, Range

_UNSIGNED = "An unsigned record proves only its own consistency: anyone can change it and compute the digests again."
_NOT_PRODUCTION = "It attests that a comparison ran and what it found, not that any of its runs was production."
_TITLES = {"run": "a record of runs", "comparison": "a comparison", "checkpoint": "a checkpoint"}


def in_words(path: str, found: Findings) -> Iterator[str]:
    if not found.valid:
        yield f"FAILED {path}: {found.reason}"
    elif found.key_id:
        yield f"OK {path}: {_TITLES[found.artifact]}, signed by the key {found.key_id}"
    else:
        yield f"OK {path}: an unsigned decision record, {found.digest}"
    if found.signed_at:
        yield f"  signed at {found.signed_at}, by the signer's own clock"
    count = partial = gapped = withheld = 0
    for trace in found.traces:
        yield from _range(trace)
        count, partial = count + 1, partial + bool(trace.first or not trace.reaches_end)
        gapped, withheld = gapped + bool(trace.gaps), withheld + bool(trace.withheld)
    if count > 1:
        yield f"  {count} traces in all: {partial} partial, {gapped} with gaps, {withheld} with payloads left out"
    if about := found.comparison:
        yield f"  comparison {about['id']}" + (f" of the change {about['change_id']}" if about["change_id"] else "")
        counts = ", ".join(f"{count} {outcome}" for outcome, count in about["counts"].items() if count)
        yield f"    {counted(about['traces'], 'trace')}: {counts or 'no steps'}"
        if about["findings"] is not None:
            yield f"    {counted(about['findings'], 'standing finding')}"
        if about["uncompared"]:
            yield f"    {counted(about['uncompared'], 'selected trace')} not compared in full"
        if about["withheld"]:
            yield f"    the details of {counted(about['withheld'], 'trace')} are withheld or erased"
    if found.checkpoint:
        yield f"  {counted(found.checkpoint.size, 'trace head')} under the root {found.checkpoint.root}"
        if found.checkpoint.extends:
            yield f"  extends the checkpoint with the root {found.checkpoint.extends}"
        yield f"  {_timestamp(asdict(found.checkpoint))}"
    yield from (f"  {name}: {result}" for name, result in found.digests.items())
    yield from (f"  {note}" for note in notes(found))


def notes(found: Findings) -> Iterator[str]:
    if found.uncovered:
        yield f"No digest covers, and nothing here checks: {', '.join(found.uncovered)}."
    if found.format == "vdr":
        yield _UNSIGNED
    if found.comparison:
        yield _NOT_PRODUCTION


def in_json(path: str, found: Findings) -> Iterator[str]:
    """One object, in pieces, so that a long list of traces is never whole in memory."""
    names = ("valid", "reason", "format", "artifact", "key_id", "signed_at", "digest", "comparison", "digests")
    head = {"path": path, **{name: getattr(found, name) for name in names}, "notes": list(notes(found))}
    head["checkpoint"] = found.checkpoint and asdict(found.checkpoint)
    yield json.dumps(head).removesuffix("}") + ', "traces": ['
    for index, trace in enumerate(found.traces):
        yield f"{',' if index else ''}\n {json.dumps(trace._asdict())}"
    yield "]}"


def _range(trace: Range) -> Iterator[str]:
    name = f" ({trace.name})" if trace.name else ""
    yield f"  trace {trace.trace_id}{name}: records {trace.first} to {trace.last}, {counted(trace.steps, 'step')}"
    if trace.first:
        yield "    begins after the trace's start; its prompts may repeat earlier turns"
    if trace.reaches_end:
        yield f"    reaches the trace's end, whose hash is {trace.head}"
    else:
        after = f": {counted(trace.records_after, 'more record')} had been stored" if trace.records_after else ""
        yield f"    does not reach the trace's end{after}"
    if trace.withheld:
        yield f"    {counted(trace.withheld, 'payload')} {'erased' if trace.erased else 'withheld'}"
    if trace.redacted:
        yield f"    {counted(trace.redacted, 'payload')} redacted while recording"
    outside = f", and {trace.gaps_outside} outside this range" if trace.gaps_outside else ""
    yield f"    {counted(trace.gaps, 'gap') if trace.gaps else 'no gaps'}{outside}"
    yield from (f"      {reason}" for reason in trace.gap_reasons)
    if (proof := trace.checkpoint) is None:
        yield "    no checkpoint: nothing here vouches for the time before it was signed"
    elif "unchecked" in proof:
        yield f"    its checkpoint was not checked: {proof['unchecked']}"
    else:
        yield f"    records up to {proof['records'] - 1} are in the checkpoint {proof['root']} of {proof['signed_at']}"
        yield f"      {_timestamp(proof)}"


def _timestamp(checkpoint: dict[str, Any]) -> str:
    if checkpoint["timestamp"]:
        return f"timestamped at {checkpoint['timestamp']} by an authority that you trust"
    return "its timestamp was not checked: give --tsa-cert" if checkpoint["has_timestamp"] else "no timestamp"
