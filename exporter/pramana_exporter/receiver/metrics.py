"""The receiver's counters, in Prometheus's text format."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pramana_exporter.receiver.spans import Tally

_HELP = {
    "spans_total": "Spans received: accepted (duplicates too), ignored (not Pramana's) or altered in transit.",
    "requests_total": "Export requests, by protocol and status code.",
    "requests_under_way": "Requests that wait for the store, or are being committed.",
    "commits_total": "Transactions committed to the store.",
    "commit_seconds_total": "Time spent in those transactions.",
}


class Metrics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: dict[str, dict[str, float]] = {name: {} for name in _HELP}
        self.count_spans(Tally(0, 0, 0))
        self._add("requests_under_way", 0)

    def count_spans(self, tally: Tally) -> None:
        for outcome, count in tally._asdict().items():
            self._add("spans_total", count, f'{{outcome="{outcome}"}}')

    def count_request(self, protocol: str, code: object) -> None:
        self._add("requests_total", 1, f'{{protocol="{protocol}",code="{code}"}}')

    @contextmanager
    def under_way(self) -> Iterator[None]:
        self._add("requests_under_way", 1)
        try:
            yield
        finally:
            self._add("requests_under_way", -1)

    @contextmanager
    def timing_commit(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._add("commits_total", 1)
        self._add("commit_seconds_total", time.perf_counter() - started)

    def text(self) -> str:
        lines = []
        with self._lock:
            for name, values in self._values.items():
                metric, kind = f"pramana_receiver_{name}", "counter" if name.endswith("_total") else "gauge"
                lines += [f"# HELP {metric} {_HELP[name]}", f"# TYPE {metric} {kind}"]
                lines += [f"{metric}{labels} {value}" for labels, value in sorted(values.items())]
        return "\n".join(lines) + "\n"

    def _add(self, name: str, amount: float, labels: str = "") -> None:
        with self._lock:
            self._values[name][labels] = self._values[name].get(labels, 0) + amount
