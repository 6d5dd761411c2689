"""A comparison as a comment for a pull request. Recorded text stands only in code, where it cannot link or mention."""

from collections.abc import Iterator

from pramana_cli.reports.comparison_outline import Section, facts, headline, sections
from pramana_cli.reports.markup import code, fenced, markdown_comment
from pramana_replayer.compare.comparison import Comparison


def pieces(comparison: Comparison) -> Iterator[str]:
    head = f"## Pramana: {headline(comparison.totals)}\n\n"
    head += "".join(f"- **{name}**: {code(text)}\n" for name, text in facts(comparison))
    found = list(sections(comparison))
    uncompared = [_section(one) for one in found if one.tone == "trouble"]
    return markdown_comment(head, (_section(one) for one in found if one.tone != "trouble"), last=uncompared)


def _section(section: Section) -> str:
    title = f"{code(section.subject)} {section.rest}" if section.subject else section.rest
    return f"\n### {title}\n\n{fenced(section.lines)}"
