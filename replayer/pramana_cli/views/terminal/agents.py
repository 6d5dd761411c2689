"""The sequence diagram, or a list where the terminal is too narrow for one."""

from collections.abc import Iterator

from pramana_cli.views.agents import MESSAGE, RETURN, Arrow, Work, diagram
from pramana_cli.views.causal_order import causal_order
from pramana_cli.views.family import Family
from pramana_cli.views.terminal.screen import Screen, fit

_NARROWEST_COLUMN, _WIDEST_COLUMN = 16, 40


def agent_lines(family: Family, screen: Screen) -> Iterator[str]:
    shown = diagram(family, causal_order(family))
    agents = shown.agents
    if not agents:
        yield from screen.paragraph("", "No agents: this trace has no step.")
        return
    column = min(screen.drawing_width // len(agents), _WIDEST_COLUMN)
    if column < _NARROWEST_COLUMN or screen.full:
        for row in shown.rows:
            who = row.agent if isinstance(row, Work) else f"{row.source} -> {row.target}"
            yield from screen.value(f"{family.label(row.place)} ", f"{who}: {_text(row)}")
        return
    yield screen.line(*((fit(agent, column - 1) + " ", "bold") for agent in agents))
    lifeline = "│".ljust(column)
    for row in shown.rows:
        text = f"{family.label(row.place)} {_text(row)}"
        if isinstance(row, Work):
            left = agents.index(row.agent)
            yield screen.line((lifeline * left, "dim"), "● ", text)
            continue
        source, target = agents.index(row.source), agents.index(row.target)
        left, right = sorted((source, target))
        shaft = ("╌" if row.kind == RETURN else "─") * ((right - left) * column - 2)
        drawn = "├↩" if left == right else f"├{shaft}▶│" if source < target else f"│◀{shaft}┤"
        rest = (lifeline * len(agents))[left * column + len(drawn) :].rstrip()
        yield screen.line((lifeline * left + "│ ", "dim"), text)
        yield screen.line(
            (lifeline * left, "dim"), (drawn, "magenta" if row.kind == MESSAGE else "green"), (rest, "dim")
        )


def _text(row: Arrow | Work) -> str:
    return f"({row.remark}) {row.text}" if isinstance(row, Arrow) and row.remark else row.text
