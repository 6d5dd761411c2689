"""Every command on a run of 1,000 and 10,000 steps, or of 1 and 10 MB payloads: python benchmarks/large_runs.py"""

import json
import sys

from commands import SIGNED, new_stores, timed
from harness import HERE

STEPS, BYTES = (1000, 10_000), (10**6, 10**7)
COMMANDS = {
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
RUNNING = {name: COMMANDS[name] for name in ("record", "replay")}
# The shapes of large_agent.py. The later ones differ only in how they are recorded and replayed, so one store will do.
SHAPES = {
    "steps": (STEPS, COMMANDS),
    "document": (BYTES, COMMANDS),
    "rows": (BYTES, RUNNING),
    "tasks": (STEPS, RUNNING | {"model-diff": COMMANDS["model-diff"]}),
    "threads": (STEPS, RUNNING),
    "items": (STEPS, RUNNING),
}


def measure(shapes=tuple(SHAPES)):
    figures = {}
    with new_stores() as stores:
        for shape in shapes:
            (sizes, commands), agent = SHAPES[shape], [sys.executable, HERE / "large_agent.py", shape]
            for store in stores if commands is COMMANDS else ["SQLite"]:
                new = stores[store]
                figures[f"{shape}, {store}"] = {size: timed(commands, new(), new, [*agent, size]) for size in sizes}
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:] or SHAPES)))
