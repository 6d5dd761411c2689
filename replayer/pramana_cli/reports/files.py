"""`--report FILE`, in the format that the file's extension names."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import click

from pramana_exporter.evidence.output import Sort, check_replaceable, names_a_folder
from pramana_proto.errors import UsageError

T = TypeVar("T")
Formats = Mapping[str, Callable[[T], Iterable[str]]]
_STARTS = {
    ".json": rb'\{\s*("selected": \d+,\s*"not_run"|"id": "[0-9a-f]{32}",\s*"time": \d+,\s*"change_id")',
    ".xml": rb'<\?xml [^>]*>\s*<testsuites[^>]*>\s*<testsuite name="pramana ',
    ".md": rb"## Pramana( replay)?: ",
    ".html": "<!doctype html>.*? · Pramana</title>".encode(),
}


def _checked(context: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> tuple[Path, ...]:
    """Before anything is run or paid for."""
    paths = tuple(Path(os.path.expanduser(text.strip())).absolute() for text in typed)
    for text, path in zip(typed, paths, strict=True):
        if path.suffix.lower() not in _STARTS or names_a_folder(text.strip()):
            raise UsageError(f"--report {text}: the name must end in one of {', '.join(_STARTS)}")
        check_replaceable(path, Sort("Pramana report", _STARTS[path.suffix.lower()]))
        if not os.access(next(place for place in (path, *path.parents) if place.exists()), os.W_OK):
            raise UsageError(f"--report {text}: it cannot be written there")
    return paths


report_option = click.option(
    "--report",
    "reports",
    metavar="FILE",
    multiple=True,
    callback=_checked,
    help="Write .json, .xml (JUnit), .md or .html; may repeat.",
)


def write(paths: Iterable[Path], formats: Formats[T], subject: T) -> None:
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file:
            file.writelines(formats[path.suffix.lower()](subject))
