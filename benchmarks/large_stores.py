"""Every command on both stores, with 10,000 and 100,000 traces: python benchmarks/large_stores.py [SIZE SIZE]

`flush` comes first, and is what fills each store: from a spool that holds all of the traces.
"""

import json
import shutil
import sys
import time
from pathlib import Path

from commands import BIN, SIGNED, new_stores, timed
from harness import HERE, meter, scratch
from prose import passages

from pramana_exporter.spool import Spool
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
    "keys init": "keys init --out other",
    "checkpoint": "checkpoint --key k.key --out checkpoint.json",
    "audit": "audit --checkpoint checkpoint.json --pubkey k.pub",
    "export, one trace": "export last --key k.key --out one.bundle",
    "export --all": f"export --all {SIGNED}",
    "pramana-verify": "out.bundle --pubkey k.pub",
    "import": "import out.bundle --pubkey k.pub",
    "trace erase": "trace erase last",
    "trace delete": "trace delete last",
    "prune, half": "prune --older-than 5d",
    "rebaseline, a new name": "rebaseline fresh -- AGENT",
    "rebaseline": "rebaseline fresh -- AGENT",
}
AGENT = [sys.executable, HERE / "large_agent.py", "steps", 10]


def spool_of(count, folder):
    """Traces of a model call and two tool calls, spread over ten days."""
    now, text, spool = time.time_ns(), passages(200), Spool(folder)
    for number in range(count):
        trace = TraceBuilder(f"handle_{number % 20}", now - (count - number) * 864 * 10**12 // count)
        reply = {"choices": [{"message": {"role": "assistant", "content": next(text)}}]}
        trace.model({"model": "gpt-4o", "messages": [{"role": "user", "content": next(text)}]}, reply)
        trace.tool("lookup", {"order": number}, next(text))
        for entry in trace.tool("refund" if number % 1000 else "escalate", {"order": number}, None).close().entries:
            spool.append(entry)
    for file in spool.files:
        file.close()


def flushed(spool, count, location):
    with scratch() as folder:
        copy = shutil.copytree(spool, folder / "spool")
        used = meter(BIN / "pramana", "flush", cwd=folder, PRAMANA_STORE=location, PRAMANA_SPOOL=copy)
    with open_store(location) as store:
        assert store.database.query("SELECT COUNT(*) FROM traces WHERE status = 'complete'") == [(count,)]
        if not isinstance(location, Path):
            store.database.query("ANALYZE")  # as autovacuum does within a minute
    return [round(one, 2) for one in used]


def measure(sizes=TRACES):
    with new_stores() as stores:
        figures = {store: {} for store in stores}
        for count in sizes:
            with scratch() as folder:
                spool_of(count, folder / "spool")
                for store, new in stores.items():
                    flush = flushed(folder / "spool", count, location := new())
                    figures[store][count] = {"flush": flush, **timed(COMMANDS, location, new, AGENT)}
    return figures


if __name__ == "__main__":
    print(json.dumps(measure([int(size) for size in sys.argv[1:]] or TRACES)))
