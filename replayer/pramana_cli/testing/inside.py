"""The pytest run that has just one marked test, and hands its reports to the run that started it."""

import json
import os
from pathlib import Path

import pytest

ASKED, REPORTS = "asked", "reports"
# Options that belong to the outer run: its workers, files, selection and debugger.
_OUTER_ONLY: dict[str, object] = {
    "dist": "no",
    "tx": [],
    **dict.fromkeys(("numprocesses", "reruns"), 0),
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log"), None),
    **dict.fromkeys(("keyword", "markexpr"), ""),
    **dict.fromkeys(("distload", "looponfail", "cacheclear", "lf", "stepwise", "pyargs", "usepdb", "trace"), False),
}


class Inside:
    def __init__(self, config: pytest.Config, folder: str) -> None:
        self._config, self._folder = config, Path(folder)
        asked = json.loads((self._folder / ASKED).read_text())
        self._test = asked["test"]
        config.args = [asked["file"]]
        vars(config.option).update({key: value for key, value in _OUTER_ONLY.items() if hasattr(config.option, key)})
        if config.option.basetemp:  # which pytest empties
            config.option.basetemp = str(self._folder / "tmp")
        os.environ["PYTEST_ADDOPTS"] = asked["addopts"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if name_in_file(item) == self._test][:1]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        with (self._folder / REPORTS).open("a") as file:
            file.write(json.dumps(data, default=repr) + "\n")


def name_in_file(item: pytest.Item) -> str:
    """Such as `TestRefunds.test_small[eur]`."""
    return ".".join([*(node.name for node in item.listchain() if isinstance(node, pytest.Class)), item.name])
