"""JSON, JUnit and Markdown, as replays and comparisons both write them: in pieces, a trace at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import msgspec

from pramana_proto.text import one_line

_COMMENT_ROOM = 60_000  # characters; GitHub refuses a comment of more than 65,536
_NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}  # the other such characters are already spelled out


class Case(NamedTuple):
    """A trace as a JUnit test. Its lines must be inert already."""

    id: str
    name: str = ""
    kind: str = ""  # "failure", "error" or none
    message: str = ""
    detail: Sequence[str] = ()
    output: Sequence[str] = ()
    seconds: float = 0.0


def json_document(head: dict[str, Any], traces: Iterable[Any]) -> Iterator[str]:
    yield _json(head).removesuffix("\n}") + ',\n  "traces": ['
    for place, trace in enumerate(traces):
        yield "," * bool(place) + "\n    " + _json(trace).replace("\n", "\n    ")
    yield "\n  ]\n}\n"


def junit_document(
    suite: str, kinds: Sequence[str], cases: Iterable[Case], unstarted: int, facts: Iterable[tuple[str, str]] = ()
) -> Iterator[str]:
    """`kinds` are those of the cases. Traces that were never started are one more case, an error."""
    rest = [Case("the rest", kind="error", message=f"{unstarted} traces were never started")] * bool(unstarted)
    numbers = f'tests="{len(kinds) + len(rest)}" failures="{kinds.count("failure")}"'
    numbers += f' errors="{kinds.count("error") + len(rest)}"'
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f"<testsuites {numbers}>\n<testsuite name={quoteattr(suite)} {numbers}>\n<properties>\n"
    for name, text in facts:
        yield f"<property name={quoteattr(name)} value={quoteattr(text)}/>\n".translate(_NOT_XML)
    yield "</properties>\n"
    yield from map(_case, cases)
    yield from map(_case, rest)
    yield "</testsuite>\n</testsuites>\n"


def markdown_comment(head: str, pieces: Iterable[str], last: Sequence[str] = ()) -> Iterator[str]:
    """As many pieces as fit in a comment on a pull request. The `last` ones have their place first."""
    yield head
    room, left_out = _COMMENT_ROOM - len(head) - sum(map(len, last)), 0
    for piece in pieces:
        if len(piece) > room:
            left_out += 1
        else:
            room -= len(piece)
            yield piece
    yield from last
    if left_out:
        yield f"\n{left_out} more did not fit here: see the JSON or HTML report.\n"


def code(text: str) -> str:
    """In Markdown, recorded text stands only in code, where it cannot link or mention."""
    ticks = _backticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fenced(lines: Iterable[str]) -> str:
    body = "\n".join(lines)
    fence = _backticks(body, 3)
    return f"{fence}text\n{body}\n{fence}\n"


def _json(data: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(data), indent=2).decode()


def _case(case: Case) -> str:
    element = ElementTree.Element("testcase", classname=one_line(case.name or "pramana"), name=case.id)
    if case.seconds:
        element.set("time", f"{case.seconds:.3f}")
    if case.kind:
        ElementTree.SubElement(element, case.kind, message=one_line(case.message, 400)).text = "\n".join(case.detail)
    ElementTree.SubElement(element, "system-out").text = "\n".join(case.output)
    return ElementTree.tostring(element, encoding="unicode").translate(_NOT_XML) + "\n"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
