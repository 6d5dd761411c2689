"""What commands write: results to stdout, and their own messages to stderr."""

import json
import re
import sys
from collections.abc import Iterable

import click
import orjson

from pramana_proto.text import one_line

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_LONGEST_MESSAGE = 2000


def say(*lines: str) -> None:
    """They may name recorded text, so each stays one inert line."""
    for line in lines:
        click.echo(one_line(line, _LONGEST_MESSAGE), sys.stderr)  # the very object, which a progress bar stands in for


def print_lines(lines: Iterable[str]) -> None:
    """As they come, so that a long listing is never all in memory, and `| head` ends it early."""
    for line in lines:
        sys.stdout.write(line)
        sys.stdout.write("\n")
    sys.stdout.flush()


def print_json(data: object) -> None:
    print_lines([_json(data)])


def print_json_array(batches: Iterable[list[object]]) -> None:
    """One array, from batches of its items."""
    opening = "["
    for batch in batches:
        sys.stdout.write(opening + _json(batch)[1:-2])
        opening = ","
    print_lines(["[]" if opening == "[" else "\n]"])


def _json(data: object) -> str:
    """All ASCII, so that a terminal acts on none of it and any locale can write it."""
    text = orjson.dumps(data, option=orjson.OPT_INDENT_2).decode()
    return text if text.isascii() else _NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)
