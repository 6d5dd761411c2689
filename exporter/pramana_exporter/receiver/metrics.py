"""The receiver's counters, in Prometheus's text format."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pramana_exporter.receiver.spans import Tally

_HELP = {
    "spans": "Spans received: accepted (duplicates too), ignored (not Pramana's) or altered in transit.",
    "requests": "Export requests, by protocol and status code.",
    "commits": "Transactions committed to the store.",
    "commit_seconds": "Time spent in those transactions.",
}


class Metrics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._values: dict[str, dict[str, float]] = {name: {} for name in _HELP}
        self.count_spans(Tally(0, 0, 0))

    def count_spans(self, tally: Tally) -> None:
        for outcome, count in tally._asdict().items():
            self._add("spans", count, f'{{outcome="{outcome}"}}')

    def count_request(self, protocol: str, code: object) -> None:
        self._add("requests", 1, f'{{protocol="{protocol}",code="{code}"}}')

    @contextmanager
    def timing_commit(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._add("commits", 1)
        self._add("commit_seconds", time.perf_counter() - started)

    def text(self) -> str:
        lines = []
        with self._lock:
            for name, values in self._values.items():
                metric = f"pramana_receiver_{name}_total"
                lines += [f"# HELP {metric} {_HELP[name]}", f"# TYPE {metric} counter"]
                lines += [f"{metric}{labels} {value}" for labels, value in sorted(values.items())]
        return "\n".join(lines) + "\n"

    def _add(self, name: str, amount: float, labels: str = "") -> None:
        with self._lock:
            self._values[name][labels] = self._values[name].get(labels, 0) + amount
