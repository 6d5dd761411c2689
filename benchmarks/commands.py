"""Times whole `pramana` commands, one run of each, on a store of either kind."""

import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import meter, scratch

from support.postgres import programs, running_postgres

BIN = Path(sys.executable).parent
SIGNED = "--key k.key --out out.bundle"


@contextmanager
def new_stores():
    """For each kind of store that is installed, a function that gives the location of a new one."""
    with ExitStack() as stack:
        stores = {"SQLite": lambda: stack.enter_context(scratch()) / "store"}
        if programs():
            stores["PostgreSQL"] = stack.enter_context(running_postgres(fsync=True)).new_database
        yield stores


def timed(commands, location, new_location, agent=()):
    """For each command: CPU seconds (PostgreSQL's own are not in them), peak megabytes, and seconds on the clock."""
    figures = {}
    with scratch() as folder:
        meter(BIN / "pramana", "keys", "init", "--out", "k", cwd=folder)
        for name, line in commands.items():
            words = [part for word in line.split() for part in (agent if word == "AGENT" else [word])]
            program = BIN / ("pramana-verify" if name == "pramana-verify" else "pramana")
            store = new_location() if name == "import" else location
            figures[name] = [round(one, 2) for one in meter(program, *words, cwd=folder, PRAMANA_STORE=store)]
    return figures
