"""The pytest plugin. Every pytest run loads this file, so all that a marked test needs is imported only for one."""

from __future__ import annotations

import os
from collections.abc import Generator

import pytest

MARKER = "pramana"
TEST = "PRAMANA_TEST"  # in the process that runs a marked test: the folder that says which, and takes its reports


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pramana").addoption(
        "--pramana-record",
        action="store_true",
        help="run the tests that are marked `pramana` live, and save the baseline of each that passes",
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, None]:
    if folder := os.environ.pop(TEST, ""):
        from pramana_cli.testing.inside import Inside

        config.pluginmanager.register(Inside(config, folder), TEST)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(strict=False, timeout=300): replay the test, offline, from its baseline file"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    """In place of the whole test, since its fixtures may take steps too."""
    if item.get_closest_marker(MARKER) is None or item.config.pluginmanager.has_plugin(TEST):
        return None
    if item.config.getoption("setupplan", False):
        return None
    from pramana_cli.testing.marked import run_marked

    run_marked(item, nextitem)
    return True
