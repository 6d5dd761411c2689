"""Every command on both stores, at a usual size and at ten times that: python benchmarks/wide.py [traces | runs]

A figure is one run of the whole command, start-up included: CPU seconds (PostgreSQL's own are not in them), peak
megabytes, and seconds on the clock.
"""

import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from harness import HERE, meter, scratch
from prose import passages

from pramana_exporter.store import open_store
from support.postgres import programs, running_postgres
from support.traces import TraceBuilder

BIN = Path(sys.executable).parent
TRACES = (10_000, 100_000)
STEPS, BYTES = (1000, 10_000), (10**6, 10**7)
# Every command is timed on the first three. The rest differ only in how they are recorded and replayed.
SHAPES = {"steps": STEPS, "document": BYTES, "rows": BYTES, "tasks": STEPS, "threads": STEPS, "items": STEPS}
SIGNED = "--key k.key --out out.bundle"
ON_A_STORE = {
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
ON_A_RUN = {
    "record": "record -- AGENT",
    "replay": "replay last -- AGENT",
    "model-diff": "model-diff last -- AGENT",
    "doctor": "doctor last",
    "trace show": "trace show last",
    "trace show --json": "trace show last --json",
    "export": f"export last {SIGNED}",
    "export --format pramana-json": "export last --format pramana-json --key k.key --out out.json",
    "pramana-verify": "out.bundle --pubkey k.pub",
    "import": "import out.bundle --pubkey k.pub",
    "trace erase": "trace erase last",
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


def timed(commands, location, new_location, agent=()):
    figures = {}
    with scratch() as folder:
        meter(BIN / "pramana", "keys", "init", "--out", "k", cwd=folder)
        for name, line in commands.items():
            words = [part for word in line.split() for part in (agent if word == "AGENT" else [word])]
            program = BIN / ("pramana-verify" if name == "pramana-verify" else "pramana")
            store = new_location() if name == "import" else location
            figures[name] = [round(one, 2) for one in meter(program, *words, cwd=folder, PRAMANA_STORE=store)]
    return figures


def on_stores(stores):
    figures = {store: {} for store in stores}
    for count in TRACES:
        locations = {store: new() for store, new in stores.items()}
        fill(list(locations.values()), count)
        for store, location in locations.items():
            figures[store][count] = timed(ON_A_STORE, location, stores[store])
    return figures


def on_runs(stores):
    figures = {}
    for place, (shape, sizes) in enumerate(SHAPES.items()):
        commands = ON_A_RUN if place < 3 else {name: ON_A_RUN[name] for name in ("record", "replay")}
        for store, new in list(stores.items())[: None if place < 2 else 1]:
            figures[f"{shape}, {store}"] = {
                size: timed(commands, new(), new, [sys.executable, HERE / "wide_agent.py", shape, size])
                for size in sizes
            }
    return figures


def measure(parts=("traces", "runs")):
    with ExitStack() as stack:
        stores = {"SQLite": lambda: stack.enter_context(scratch()) / "store"}
        if programs():
            stores["PostgreSQL"] = stack.enter_context(running_postgres(fsync=True)).new_database
        return {part: (on_stores if part == "traces" else on_runs)(stores) for part in parts}


if __name__ == "__main__":
    print(json.dumps(measure(*filter(None, [sys.argv[1:]]))))
