"""A program that imports modules under the instrumentors, as an agent would, but with no network.

For each it prints a line of JSON: the module, and why it could not be imported. A seam that has moved warns on stderr.
"""

import json
import os
import sys
from importlib import import_module

from pramana.instrumentors import instrument_all
from pramana_replayer.child import network

GONE = "gone"  # its package is there, and has no such module


def _import(module: str) -> str:
    try:
        import_module(module)
    except (Exception, SystemExit) as error:
        is_gone = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
        return GONE if is_gone else f"{type(error).__name__}: {error}"
    return ""


def main() -> None:
    results = os.dup(1)
    os.dup2(2, 1)  # a library may print
    if block := network.seccomp():
        block()
    instrument_all()
    for module in sys.argv[1:]:
        os.write(results, json.dumps([module, _import(module)]).encode() + b"\n")
    os._exit(0)  # nothing that was imported needs to end well


if __name__ == "__main__":
    main()
