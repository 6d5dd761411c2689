"""What recording adds in CPU time and on disk, beside five peers: python benchmarks/recording.py [CASE...]

Each recorder has its own process, and they take turns every few calls. A figure is the median, over rounds, of a
recorder's CPU time less that of the bare SDK in the same round, with background threads and a flush included.
"""

import json
import sys
from collections import defaultdict

from crew import added, medians, model_calls, runs_of, warm_up, workers
from harness import size_of
from recorders import RECORDERS

from pramana_exporter.store import Filter, open_store

EVERYONE = tuple(RECORDERS)
OURS = ("bare", "Pramana")
WITH_TOOLS = (*OURS, "Pramana, traced", "pramana-sdk")
ROUNDS = 5  # each with new processes
PAUSE = 0.25
# What one run does, who does it, and how many runs come before the flush.
CASES = {
    "model call, 20 turns": (model_calls(20), EVERYONE, 10),
    "model call, 200 turns": (model_calls(200), EVERYONE, 1),
    "streamed, 20 turns": (model_calls(20, "streamed"), EVERYONE, 10),
    "streamed, 200 turns": (model_calls(200, "streamed"), EVERYONE, 1),
    "async, 20 turns": (model_calls(20, "async"), EVERYONE, 10),
    "async, 200 turns": (model_calls(200, "async"), EVERYONE, 1),
    "tool call": ({"work": "tool_calls", "count": 1000, "size": 200}, WITH_TOOLS, 3),
    "clock read": ({"work": "reads", "count": 5000, "size": 500, "source": "clock"}, WITH_TOOLS, 2),
    "a library's read": ({"work": "unrecorded_reads", "count": 200_000, "size": 20_000, "reader": "library"}, OURS, 1),
    "a read in a tool": ({"work": "unrecorded_reads", "count": 200_000, "size": 20_000, "reader": "tool"}, OURS, 1),
    "random read": ({"work": "reads", "count": 5000, "size": 500, "source": "random"}, WITH_TOOLS, 2),
}


def newest_steps(worker):
    """Of Pramana's newest trace, which must be whole."""
    with open_store(worker.folder / ".pramana") as store:
        [newest] = store.find(Filter(limit=1))
        assert store.trace(newest.id).status == "complete"
        return newest.steps


def in_bursts(crew, job):
    """Without a pause between them, pramana-sdk drops up to two thirds of its events, and so does less work."""
    events = crew["pramana-sdk"].folder / "events"
    before, figures = events.stat().st_size, added(crew, job, PAUSE)
    assert events.read_bytes().count(b'{"input":', before) == job["count"] * len(job["starts"])
    return figures


def measure(cases=tuple(CASES), rounds=ROUNDS, only=EVERYONE):
    cpu, disk = defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        with workers([name for name in only if any(name in CASES[case][1] for case in cases)]) as everyone:
            for case in cases:
                job, names, runs = CASES[case]
                crew = {name: worker for name, worker in everyone.items() if name in names}
                warm_up(crew, job)
                before = {name: size_of(worker.folder) for name, worker in crew.items()}
                cpu[case].append((in_bursts if names is WITH_TOOLS else added)(crew, runs_of(job, runs)))
                grown = {name: size_of(crew[name].folder) - before[name] for name in crew if name != "bare"}
                assert names is OURS or all(grown.values()), f"one recorded nothing: {grown}"
                if job["work"].endswith("calls"):
                    assert newest_steps(crew["Pramana"]) == job["count"]
                    disk[case].append({name: size / runs for name, size in grown.items()})
    return {
        "added_cpu_us": {case: medians(samples) for case, samples in cpu.items()},
        "disk_bytes": {case: medians(samples) for case, samples in disk.items()},
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:] or CASES), indent=2))
