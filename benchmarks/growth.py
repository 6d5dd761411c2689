"""Memory over a million decisions, and disk over 2,000 turns: python benchmarks/growth.py

A tenth of the decisions are tool calls, and the rest are clock and random reads. Memory is read from /proc.
"""

import json
import os
from pathlib import Path

from crew import model_calls, runs_of, together, warm_up, workers
from harness import size_of

DECISIONS = 1_000_000
TURNS = {20: 10, 200: 2, 2000: 1}  # and how many conversations


def memory(per_run):
    """Resident megabytes after each tenth."""
    with workers(["Pramana"]) as crew:
        worker, megabytes = crew["Pramana"], []
        worker.tell(
            {"work": "decisions", "count": DECISIONS, "size": DECISIONS // 10, "per_run": per_run, "starts": [0]}
        )
        for _ in range(10):
            worker.tell()
            pages = int(Path(f"/proc/{worker.process.pid}/statm").read_text().split()[1])
            megabytes.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, 1))
        return megabytes


def disk_per_turn(turns, runs):
    """The requests are posted as the SDK would make them, which itself takes minutes over 2,000 turns."""
    with workers(["Pramana"]) as crew:
        job = model_calls(turns, "posted")
        warm_up(crew, job)
        before = size_of(crew["Pramana"].folder)
        together(crew, runs_of(job, runs))
        return round((size_of(crew["Pramana"].folder) - before) / runs / turns)


def measure():
    return {
        "resident_megabytes": {"one run": memory(DECISIONS), "10,000 runs": memory(DECISIONS // 10_000)},
        "disk_bytes_per_turn": {f"{turns} turns": disk_per_turn(turns, runs) for turns, runs in TURNS.items()},
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
