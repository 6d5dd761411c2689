"""What a replayed model call costs, beside the bare SDK on a mock transport: python benchmarks/replay_calls.py

One script is recorded, then run under `pramana replay` and bare, taking turns every few calls. Starting the replay and
loading its trace are not in these figures: corpus.py has them.
"""

import json

from crew import Worker, medians, model_calls, runs_of, started, together, warm_up
from harness import scratch

CASES = {
    "20 turns": (model_calls(20), 10),
    "200 turns": (model_calls(200), 1),
    "streamed, 20 turns": (model_calls(20, "streamed"), 5),
    "async, 20 turns": (model_calls(20, "async"), 5),
}
ROUNDS = 3


def play(workers):
    """Microseconds for each call."""
    figures = {}
    with started(workers):
        for case, (job, runs) in CASES.items():
            warm_up(workers, job)
            seconds = together(workers, runs_of(job, runs))
            figures[case] = {name: used / runs / job["count"] * 1e6 for name, used in seconds.items()}
    return figures


def measure(rounds=ROUNDS):
    with scratch() as folder:
        play({"recorded": Worker("bare", folder, ["record"])})
        played = [
            play({"bare": Worker("bare", folder), "replayed": Worker("bare", folder, ["replay", "last"])})
            for _ in range(rounds)
        ]
    for times in (times for one in played for times in one.values()):
        times["percent_more"] = 100 * (times["replayed"] / times["bare"] - 1)
    return {case: medians([one[case] for one in played]) for case in CASES}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
