"""Runs a marked test in a process of its own, to replay or to record it.

There the network block, the hash seed and the clocks are in place before anything is imported, and the verdict is out
of the test's reach.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import chdir
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any

import pytest
from _pytest.skipping import evaluate_skip_marks

from pramana.context import ONE_RUN
from pramana_cli.pytest_plugin import MARKER, TEST
from pramana_cli.reports import replay_report
from pramana_cli.testing.inside import ASKED, REPORTS, name_in_file
from pramana_exporter.settings import pinned_hash_seed
from pramana_exporter.store import open_store
from pramana_proto.errors import PramanaError, UsageError
from pramana_proto.text import inert
from pramana_replayer import baselines
from pramana_replayer.jobs import recording
from pramana_replayer.jobs.corpus import Corpus, Pace
from pramana_replayer.jobs.target import Target
from pramana_replayer.replay.replaying import Replayer
from pramana_replayer.replay.verdicts import Replayed
from pramana_replayer.traces import baseline_file
from pramana_replayer.traces.refs import Selected

_PYTEST = Target((sys.executable, "-m", "pytest"))
_LONGEST_NAME = 100
# pytest warns of a plugin's package that was imported before it was, as ours are there, and many make that an error.
_LOADED_EARLY = "-Wignore::pytest.PytestAssertRewriteWarning"


def run_marked(item: pytest.Item, following: pytest.Item | None) -> None:
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in _Test(item).reports():
        item.ihook.pytest_runtest_logreport(report=report)
    # Fixtures that the test before has left standing for this one. Nothing else would take them down.
    call = pytest.CallInfo.from_call(lambda: item.session._setupstate.teardown_exact(following), "teardown")
    item.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, call))
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def baseline_of(item: pytest.Item) -> Path:
    """Beside the test's file. A name that some file system would refuse or confuse with another gets a digest."""
    name = name_in_file(item)
    stem = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip("-")[:_LONGEST_NAME]
    if len(name) > _LONGEST_NAME or not re.fullmatch(r"[\w.]+(\[[a-z\d_.]+(-[a-z\d_.]+)*\])?", name, re.ASCII):
        stem += f"-{sha256(ascii(name).encode()).hexdigest()[:8]}"
    return item.path.parent / "baselines" / item.path.stem / f"{stem}{baseline_file.SUFFIX}"


class _Test:
    def __init__(self, item: pytest.Item) -> None:
        self._item, self._config, self._file = item, item.config, baseline_of(item)
        path = os.path.relpath(item.path, self._config.invocation_params.dir)
        named = f"{path}::{str(item.nodeid).partition('::')[2]}"
        self._how_to_record = f"python -m pytest --pramana-record {shlex.quote(named)}"
        self._started = time()

    def reports(self) -> list[pytest.TestReport]:
        """All but that of a teardown which went well."""
        if skip := evaluate_skip_marks(self._item):
            place = str(self._item.path), (self._item.location[1] or 0) + 1, f"Skipped: {skip.reason}"
            return [self._report("setup", "skipped", place)]
        with TemporaryDirectory(prefix="pramana-") as folder, chdir(self._config.invocation_params.dir):
            try:
                reports = (self._record if self._config.getoption("pramana_record") else self._replay)(Path(folder))
            except (PramanaError, OSError) as error:
                reports = self._failure(str(error))
        return [report for report in reports if report.when != "teardown" or report.failed]

    def _replay(self, folder: Path) -> list[pytest.TestReport]:
        strict, timeout = self._options()
        if not self._file.exists():
            missing = f"there is no baseline {os.path.relpath(self._file)}"
            return self._failure(missing, f"To run the test live and record one: {self._how_to_record}")
        own, store = baseline_file.read(self._file)
        with store, Corpus(Pace(timeout=timeout)) as corpus:
            replayer = Replayer(corpus, _PYTEST, ignore_output=True, variables=self._variables(folder))
            results = [replayed for _, replayed in replayer.replay_all([Selected(own[0], store)])]
        if corpus.interrupted:
            raise KeyboardInterrupt
        [replayed], reports = results, self._reported(folder)
        if _is_whole(reports) and (_was_skipped(reports) or not replayed.exit_code(strict=strict)):
            return reports
        if _is_whole(reports) and _only_the_exit_code(replayed) and any(report.failed for report in reports):
            return reports
        lines = [*replay_report.lines(replayed), f"If the change is intended: {self._how_to_record}"]
        lines += [f"\n{report.longreprtext}" for report in reports if report.failed]
        return self._failure(*lines, *(() if reports else replay_report.output_lines(replayed)))

    def _record(self, folder: Path) -> list[pytest.TestReport]:
        self._options()
        store = folder / "store"
        places = {"PRAMANA_STORE": str(store), "PRAMANA_SPOOL": "", **recording.TO_THE_STORE}
        if not os.environ.get("PYTHONHASHSEED", "").isdigit():
            places["PYTHONHASHSEED"] = pinned_hash_seed(store / "spool")
        with recording.announcing() as (variables, announced):
            env = os.environ | variables | places | self._variables(folder)
            done = subprocess.run(_PYTEST.argv, env=env, stdin=subprocess.DEVNULL, capture_output=True)
            ids = announced.read_text().split()
        if not _is_whole(reports := self._reported(folder)):
            output = (done.stdout + done.stderr).decode(errors="replace")
            return self._failure("the test did not run to its end, so nothing was saved", output)
        if _was_skipped(reports) or any(report.failed for report in reports):
            return reports
        with open_store(store) as recorded:
            own = [Selected(trace_id, recorded) for trace_id in ids if not recorded.trace(trace_id).open.link]
            if not own:
                raise UsageError("the test called no model and no @pramana.tool, so there is nothing to record")
            baselines.move(str(self._file), own[:1], recorded)
        return reports

    def _options(self) -> tuple[bool, float | None]:
        marker = self._item.get_closest_marker(MARKER)
        assert marker is not None
        strict, timeout = marker.kwargs.get("strict", False), marker.kwargs.get("timeout", Pace().timeout)
        if marker.args or marker.kwargs.keys() - {"strict", "timeout"} or not isinstance(timeout or 0, int | float):
            raise UsageError(f"@pytest.mark.{MARKER} takes only strict=True and timeout=SECONDS")
        return bool(strict), timeout or None

    def _variables(self, folder: Path) -> dict[str, str]:
        """This run's options go by a variable, and so stay out of the baseline, which has a command's arguments."""
        own = os.environ.get("PYTEST_ADDOPTS", "")
        (folder / ASKED).write_text(
            json.dumps({"file": str(self._item.path), "test": name_in_file(self._item), "addopts": own})
        )
        no_coverage = ["--no-cov"] * self._config.pluginmanager.has_plugin("pytest_cov")
        arguments = [str(word) for word in self._config.invocation_params.args if word != "--"]
        given = shlex.join([*no_coverage, *arguments, _LOADED_EARLY])
        return {TEST: str(folder), ONE_RUN: "1", "PYTEST_ADDOPTS": f"{own} {given}"}

    def _reported(self, folder: Path) -> list[pytest.TestReport]:
        lines = (folder / REPORTS).read_text().splitlines() if (folder / REPORTS).exists() else []
        rebuild = self._config.hook.pytest_report_from_serializable
        reports = [
            rebuild(config=self._config, data=json.loads(line) | {"nodeid": self._item.nodeid}) for line in lines
        ]
        for report in reports:
            if isinstance(report.longrepr, list):  # a skip's place
                report.longrepr = tuple(report.longrepr)
        return reports

    def _failure(self, *lines: str) -> list[pytest.TestReport]:
        """Made here and not by pytest's hooks, so that no `xfail` can excuse it."""
        return [self._report("setup", "passed"), self._report("call", "failed", inert("\n".join(lines)))]

    def _report(self, when: Any, outcome: Any, text: Any = None) -> pytest.TestReport:
        item, seconds = self._item, (time() - self._started) * (when == "call")
        return pytest.TestReport(
            item.nodeid, item.location, dict.fromkeys(item.keywords, 1), outcome, text, when, duration=seconds
        )


def _is_whole(reports: list[pytest.TestReport]) -> bool:
    return any(report.when == "teardown" for report in reports)


def _was_skipped(reports: list[pytest.TestReport]) -> bool:
    return any(report.skipped and not hasattr(report, "wasxfail") for report in reports)


def _only_the_exit_code(replayed: Replayed) -> bool:
    """Every step was the same, and the test's own failure says the rest."""
    return [divergence.path for divergence in replayed.divergences] == ["exit code"]
