"""The lines that every view of a trace starts with."""

from collections.abc import Iterator

from pramana_cli.views.family import MOST_LINKED, Family
from pramana_cli.views.header import header_of
from pramana_cli.views.terminal.screen import STATUS_COLOURS, Screen
from pramana_cli.views.wording import duration, moment
from pramana_proto.text import counted


def header_lines(family: Family, screen: Screen) -> Iterator[str]:
    header = header_of(family.first)
    yield screen.line((header.name, "bold"), "  ", (header.status, STATUS_COLOURS[header.status]))
    chain = [header.chain]
    chain += [counted(header.gaps, "gap")] if header.gaps else []
    chain += [f"{counted(header.erased, 'payload')} erased"] if header.erased else []
    facts = {
        "trace": header.id,
        "OTel": header.otel_trace_id,
        "parent": header.started_by,
        "started": f"{moment(header.started)}, took {duration(header.took)}",
        "steps": f"{header.steps:,}; tokens {header.input_tokens:,} in, {header.output_tokens:,} out",
        "chain": "; ".join(chain),
    }
    for name, fact in facts.items():
        if fact:
            yield from screen.paragraph(f"{name:8}", fact, "red" if name == "chain" and header.broken else "")
    yield from screen.value(
        "input   ", f"({header.input.absent})" if header.input.absent else header.input.line or "none"
    )
    for linked in map(header_of, family.traces[1:]):
        state = f"{linked.status}, chain {linked.chain}" if linked.broken else linked.status
        yield from screen.value("linked  ", f"{linked.id[:12]} {linked.name}: {state}; {linked.ending}")
    for absent in family.absent:
        yield from screen.paragraph("linked  ", f"{absent[:12]} is not in this store", "yellow")
    if family.cut:
        yield from screen.paragraph("linked  ", f"only the nearest {MOST_LINKED} linked traces are shown", "yellow")
    yield ""
