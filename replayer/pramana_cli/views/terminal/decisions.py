"""The default view: every decision in causal order, then the run's result."""

from collections.abc import Iterator

from pramana_cli.views.causal_order import causal_order
from pramana_cli.views.decisions import Decision, describe
from pramana_cli.views.family import Family
from pramana_cli.views.header import header_of
from pramana_cli.views.terminal.screen import COLOURS, Screen
from pramana_cli.views.wording import duration
from pramana_proto.words import ROOT_LANE, Outcome

_DEEPEST = 6


def decision_lines(family: Family, screen: Screen) -> Iterator[str]:
    margin = max((len(family.label(place)) for place in family.steps), default=0)
    for happening in causal_order(family):
        yield from _decision(family, describe(family, happening), screen, margin)
    header = header_of(family.first)
    yield ""
    yield from screen.value("result  ", header.ending, "" if header.outcome == Outcome.RETURNED else "red")
    if header.printed:
        yield from screen.paragraph("printed ", header.printed.removesuffix("\n"))


def _decision(family: Family, one: Decision, screen: Screen, margin: int) -> Iterator[str]:
    nesting = "  " * min(one.depth, _DEEPEST)
    label = one.label or ("" if one.trace == family.first.id else family.label((one.trace, 0)))
    title = [
        (f"{label:{margin}} {nesting}", "dim"),
        (one.kind, COLOURS.get(one.kind, "cyan")),
        (" ", ""),
        (one.title, "bold"),
    ]
    if not one.step and one.output and one.output.line:
        title.append((f" = {one.output.line}", ""))
    lead, facts = " " * (margin + 3) + nesting, ", ".join(_facts(family, one))
    if screen.width is None or sum(len(text) for text, _ in title) + len(facts) + 2 <= screen.width:
        yield screen.line(*title, (f"  {facts}", "dim"))
    elif screen.full:
        yield from screen.paragraph(title[0][0], "".join(text for text, _ in title[1:]) + f"  {facts}")
    else:
        yield screen.line(*title)
        yield from screen.paragraph(lead, facts, "dim")
    if one.detail:
        yield from screen.paragraph(lead, one.detail, COLOURS[one.kind])
    if one.step:
        for name, content in (("in  ", one.input), ("out ", one.output)):
            if content and content.absent:
                yield from screen.value(lead + name, f"({content.absent})", "dim")
            elif content and content.line:
                yield from screen.value(lead + name, content.line, "red" if one.failed and name == "out " else "")


def _facts(family: Family, one: Decision) -> Iterator[str]:
    if one.outcome not in ("", Outcome.RETURNED):
        yield one.outcome
    if one.site.function:
        yield f"at {one.site}"
    if one.agent:
        yield f"agent {one.agent}"
    if one.lane not in ("", ROOT_LANE):
        yield f"lane {one.lane}"
    if one.parent:
        yield f"inside {family.label((one.trace, one.parent))}"
    if one.link:
        yield f"{'sent in' if one.link[1] else 'run'} {family.label(one.link)}"
    if one.took is not None:
        yield duration(one.took)
    if one.input_tokens or one.output_tokens:
        yield f"{one.input_tokens:,}+{one.output_tokens:,} tokens"
    if one.redacted:
        yield "redacted"
