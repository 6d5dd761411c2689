"""A family of traces as `trace show --json` prints it."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from pramana_cli.views.causal_order import causal_order
from pramana_cli.views.contents import Content
from pramana_cli.views.decisions import Decision, describe
from pramana_cli.views.family import Family
from pramana_cli.views.header import Header, header_of
from pramana_proto.v1.record_pb2 import Record
from pramana_proto.words import Event


def json_lines(family: Family) -> Iterator[str]:
    """One JSON object, with a line for each field and each decision. It is all ASCII, so a terminal acts on none."""
    yield "{"
    fields = _document(family)
    for number, (name, value) in enumerate(fields.items(), 1):
        comma = "," * (number < len(fields))
        if isinstance(value, Iterator):
            yield from _array(f'  "{name}": ', map(json.dumps, value), comma)
        else:
            yield f'  "{name}": {json.dumps(value)}{comma}'
    yield "}"


def _array(before: str, items: Iterator[str], after: str) -> Iterator[str]:
    """With a line for each item, and no more than two of them in memory."""
    if (held := next(items, None)) is None:
        yield f"{before}[]{after}"
        return
    yield f"{before}["
    for item in items:
        yield f"    {held},"
        held = item
    yield f"    {held}"
    yield f"  ]{after}"


def _document(family: Family) -> dict[str, Any]:
    order = causal_order(family)

    def remarks(event: Event) -> Iterator[dict[str, Any]]:
        found = (one for one in order if isinstance(one.what, Record) and one.what.event == event)
        return (_remark(describe(family, one)) for one in found)

    return _header(header_of(family.first)) | {
        "decisions": (_decision(describe(family, one)) for one in order if not isinstance(one.what, Record)),
        "gaps": remarks(Event.GAP),
        "notes": remarks(Event.NOTE),
        "linked": (_header(header_of(trace)) for trace in family.traces[1:]),
        "linked_absent": family.absent,
        "linked_cut": family.cut,
    }


def _header(header: Header) -> dict[str, Any]:
    return {
        "id": header.id,
        "name": header.name,
        "kind": header.kind,
        "started": _time(header.started),
        "seconds": header.took / 1e9,
        "status": header.status,
        "steps": header.steps,
        "otel_trace_id": header.otel_trace_id,
        "started_by": header.started_by or None,
        "input_tokens": header.input_tokens,
        "output_tokens": header.output_tokens,
        "chain": {"records": header.records, "head": header.head, "broken": header.broken or None},
        "erased": bool(header.erased),
        "outcome": header.outcome or None,
        **_contents(input=header.input, result=header.result),
    }


def _decision(one: Decision) -> dict[str, Any]:
    described = _where(one) | {"kind": one.kind, "step": one.step or None}
    if one.step:
        described |= {
            "parent": one.parent or None,
            "started": _time(one.started),
            "seconds": None if one.took is None else one.took / 1e9,
            "outcome": one.outcome,
            "model": one.model or None,
            "input_tokens": one.input_tokens,
            "output_tokens": one.output_tokens,
            "peer": one.peer or None,
            "link": one.link and {"trace": one.link[0], "step": one.link[1] or None},
            "redacted": one.redacted,
        }
    return described | _contents(input=one.input, output=one.output)


def _remark(one: Decision) -> dict[str, Any]:
    return _where(one) | {"detail": one.detail}


def _where(one: Decision) -> dict[str, Any]:
    site = {"module": one.site.module, "function": one.site.function, "file": one.site.file, "line": one.site.line}
    return {"trace": one.trace, "name": one.name, "lane": one.lane, "agent": one.agent or None, "site": site}


def _contents(**contents: Content | None) -> dict[str, Any]:
    absent = {name: content.absent for name, content in contents.items() if content and content.absent}
    return {name: content and content.data for name, content in contents.items()} | {"absent": absent}


def _time(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat()
