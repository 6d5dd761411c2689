"""Runs the benchmarks and prints their tables: python benchmarks/run.py [PART...] [--jobs N] [--page]

Each part is the `measure()` of the file of that name, in a process of its own. Figures are kept in .bench/, so a part
that is not run again keeps its last ones. A missed target is shown, and is no failure: a failed part is.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from harness import HERE, ROOT, environment, tools
from plot import plot
from tables import tables

BESIDE_PEERS = ["recording", "verification", "corpus", "pacing", "growth", "replay_calls", "startup"]
WIDE = ["large_stores", "large_runs", "views", "receiver", "model_diff", "requests_served"]
KEPT = ROOT / ".bench"
PAGE = ROOT / "docs/performance.md"
_MEASURE = "import json, sys, {0}; figures = {0}.measure(); json.dump(figures, open(sys.argv[1], 'w'), indent=1)"


def run(part):
    began, kept = time.monotonic(), KEPT / f"{part}.json"
    kept.unlink(missing_ok=True)
    done = subprocess.run([sys.executable, "-c", _MEASURE.format(part), kept], cwd=HERE, env=environment())
    print(f"{part}: {'failed' if done.returncode else 'done'} after {time.monotonic() - began:.0f} s", file=sys.stderr)
    return done.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"all by default: {', '.join(BESIDE_PEERS + WIDE)}")
    parser.add_argument("--jobs", type=int, default=1, help="parts at once")
    parser.add_argument("--page", action="store_true", help="put the tables and the plot into docs/performance.md")
    parser.add_argument("--kept", action="store_true", help="measure nothing, and use the figures in .bench/")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*BESIDE_PEERS, *WIDE}:
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    KEPT.mkdir(exist_ok=True)
    for name in ("bench", "peer-record", "peer-verify", "peer-launcher"):
        tools(name)
    with ThreadPoolExecutor(options.jobs) as pool:
        failed = any(list(pool.map(run, [] if options.kept else options.parts or BESIDE_PEERS + WIDE)))
    figures = {file.stem: json.loads(file.read_text()) for file in KEPT.glob("*.json")}
    made = tables(figures)
    for name, table in made.items():
        print(f"\n## {name}\n\n{table}")
    if options.page:
        marked = re.compile(r"(<!-- table: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
        PAGE.write_text(marked.sub(lambda m: f"{m[1]}{made[m[2]]}\n{m[3]}" if m[2] in made else m[0], PAGE.read_text()))
        if "recording" in figures:
            (PAGE.parent / "images/recording-cost.svg").write_text(plot(figures["recording"]))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
