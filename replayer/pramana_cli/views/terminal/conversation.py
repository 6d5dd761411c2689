"""The conversations, with each turn once."""

from collections.abc import Iterator

from pramana_cli.views.causal_order import causal_order
from pramana_cli.views.conversation import ABSENT, ASSISTANT, CALL, REASONING, SYSTEM, Turn, conversations
from pramana_cli.views.family import Family
from pramana_cli.views.terminal.screen import Screen
from pramana_proto.text import counted

_STYLES = {ASSISTANT: "bold blue", CALL: "bold green", SYSTEM: "dim", REASONING: "dim", ABSENT: "dim"}
_FOLDED_LINES = 6


def conversation_lines(family: Family, screen: Screen) -> Iterator[str]:
    found = conversations(family, causal_order(family))
    if not found:
        yield from screen.paragraph("", "No conversation: this trace has no call to a chat model.")
    for one in found:
        if one.number > 1:
            yield ""
        yield screen.line((f"conversation {one.number}", "bold"), "  ", ", ".join([one.agent, *one.models]))
        for turn in one.turns:
            yield from _turn(family, turn, screen)


def _turn(family: Family, turn: Turn, screen: Screen) -> Iterator[str]:
    text, result, failed = turn.text, turn.result, turn.failed
    style = "bold red" if failed else _STYLES.get(turn.role, "bold yellow")
    facts = "  ".join(filter(None, [family.label(turn.tool_step or turn.place), turn.remark]))
    yield screen.line((f"{turn.role} {turn.call.name}" if turn.call else turn.role, style), (f"  {facts}", "dim"))
    if text:
        lines = screen.paragraph("  ", text)
        yield from _folded(lines, screen) if turn.role in (SYSTEM, REASONING) else lines
    if result is not None:
        yield from _folded(screen.paragraph("  -> ", result, "red" if failed else "dim"), screen)


def _folded(lines: Iterator[str], screen: Screen) -> list[str]:
    every = list(lines)
    if screen.width is None or screen.full or len(every) <= _FOLDED_LINES + 1:
        return every
    return [*every[:_FOLDED_LINES], screen.line((f"  … {counted(len(every) - _FOLDED_LINES, 'line')} (--full)", "dim"))]
