"""Every command on both stores, with 10,000 and 100,000 traces: python benchmarks/large_stores.py"""

import json
import time
from contextlib import ExitStack
from pathlib import Path

from commands import SIGNED, new_stores, timed
from prose import passages

from pramana_exporter.store import open_store
from support.traces import TraceBuilder

TRACES = (10_000, 100_000)
COMMANDS = {
    "trace list": "trace list",
    "trace list, all as JSON": "trace list --json --limit 1000000",
    "trace list --tool": "trace list --tool escalate",
    "trace show": "trace show last",
    "doctor": "doctor",
    "baseline set, a twentieth": "baseline set some --name handle_7",
    "baseline get": "baseline get some",
    "checkpoint": "checkpoint --key k.key --out checkpoint.json",
    "audit": "audit --checkpoint checkpoint.json --pubkey k.pub",
    "export, one trace": "export last --key k.key --out one.bundle",
    "export --all": f"export --all {SIGNED}",
    "pramana-verify": "out.bundle --pubkey k.pub",
    "import": "import out.bundle --pubkey k.pub",
    "trace erase": "trace erase last",
    "trace delete": "trace delete last",
    "prune, half": "prune --older-than 5d",
}


def fill(locations, count):
    """Traces of a model call and two tool calls, spread over ten days."""
    now, text = time.time_ns(), passages(200)
    with ExitStack() as stack:
        stores = [stack.enter_context(open_store(location, create=True)) for location in locations]
        for first in range(0, count, 1000):
            entries = []
            for number in range(first, first + 1000):
                trace = TraceBuilder(f"handle_{number % 20}", now - (count - number) * 864 * 10**12 // count)
                reply = {"choices": [{"message": {"role": "assistant", "content": next(text)}}]}
                trace.model({"model": "gpt-4o", "messages": [{"role": "user", "content": next(text)}]}, reply)
                trace.tool("lookup", {"order": number}, next(text))
                entries += (
                    trace.tool("refund" if number % 1000 else "escalate", {"order": number}, None).close().entries
                )
            for store in stores:
                store.add(entries)
        for store, location in zip(stores, locations, strict=True):
            if not isinstance(location, Path):
                store.database.query("ANALYZE")  # as autovacuum does within a minute


def measure():
    with new_stores() as stores:
        figures = {store: {} for store in stores}
        for count in TRACES:
            locations = {store: new() for store, new in stores.items()}
            fill(list(locations.values()), count)
            for store, location in locations.items():
                figures[store][count] = timed(COMMANDS, location, stores[store])
    return figures


if __name__ == "__main__":
    print(json.dumps(measure()))
