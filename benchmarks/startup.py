"""How long things take to start, in CPU milliseconds: python benchmarks/startup.py

`opentelemetry-instrument` runs an empty script in an environment with Pramana and in one without. What only a first
step loads (the OTel SDK, protobuf, SQLite) is in the line for a script of one tool call, as is making a new store.
"""

import json

from crew import medians
from harness import meter, scratch, tools

ROUNDS = 11
ONE_STEP = "import pramana\npramana.tool(lambda: 1)()\n"


def measure():
    ours, without = tools("bench"), tools("peer-launcher")
    commands = {
        "launcher alone": [without / "opentelemetry-instrument", without / "python", "empty.py"],
        "launcher with Pramana": [ours / "opentelemetry-instrument", ours / "python", "empty.py"],
        "the same, with one tool call": [ours / "opentelemetry-instrument", ours / "python", "one_step.py"],
        "pramana --help": [ours / "pramana", "--help"],
    }
    rounds = []
    for _ in range(ROUNDS):
        with scratch() as folder:
            (folder / "empty.py").touch()
            (folder / "one_step.py").write_text(ONE_STEP)
            ms = {name: 1000 * meter(*command, cwd=folder).cpu_seconds for name, command in commands.items()}
            rounds.append(ms | {"added": ms["launcher with Pramana"] - ms["launcher alone"]})
    return {name: round(ms) for name, ms in medians(rounds).items()}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
