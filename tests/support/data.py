"""Public test data, which is kept beside the repository and not in it."""

import json
import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("PRAMANA_TEST_DATA") or Path(__file__).parents[3] / "shared" / "data")


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public test data {name} is absent: set PRAMANA_TEST_DATA to its folder")
    return DATA / name


def data_lines(name):
    with data_file(name).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def missing(what):
    """Skip for want of a server or library. In CI, which installs them all, fail."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed: `.ci/run` sets it up")
