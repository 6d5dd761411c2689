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
from pramana_proto.words import Event


def json_lines(family: Family) -> Iterator[str]:
    """One JSON object, with a line for each field and each decision. It is all ASCII, so a terminal acts on none."""
    yield "{"
    fields = _document(family)
    for number, (name, value) in enumerate(fields.items(), 1):
        if isinstance(value, list) and value:
            written = "[\n" + ",\n".join(f"    {json.dumps(item)}" for item in value) + "\n  ]"
        else:
            written = json.dumps(value)
        yield f'  "{name}": {written}' + "," * (number < len(fields))
    yield "}"


def _document(family: Family) -> dict[str, Any]:
    described = [describe(family, happening) for happening in causal_order(family)]
    return _header(header_of(family.first)) | {
        "decisions": [_decision(one) for one in described if one.kind not in (Event.GAP, Event.NOTE)],
        "gaps": [_remark(one) for one in described if one.kind == Event.GAP],
        "notes": [_remark(one) for one in described if one.kind == Event.NOTE],
        "linked": [_header(header_of(trace)) for trace in family.traces[1:]],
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
