"""What recording adds in CPU time and on disk, beside five peers: python benchmarks/recording.py [CASE...]

Each recorder has its own process, and they take turns every few calls. A figure is the median, over rounds, of a
recorder's CPU time less that of the bare SDK in the same round, with background threads and a flush included.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from statistics import median

from harness import HERE, environment, scratch, size_of, tools
from recorders import RECORDERS

from pramana_exporter.store import Filter, open_store

EVERYONE = tuple(RECORDERS)
WITH_TOOLS = ("bare", "Pramana", "pramana-sdk")
ROUNDS = 3  # each with new processes
SLICE = 5
PAUSE = 1.1  # longer than any recorder's batching interval but the OTel SDK's


def model(turns, style="sync"):
    return {"work": "model_calls", "count": turns, "size": SLICE, "style": style}


# The job, who does it, and how often in a round.
CASES = {
    "model call, 20 turns": (model(20), EVERYONE, 5),
    "model call, 200 turns": (model(200), EVERYONE, 1),
    "streamed, 20 turns": (model(20, "streamed"), EVERYONE, 3),
    "streamed, 200 turns": (model(200, "streamed"), EVERYONE, 1),
    "async, 20 turns": (model(20, "async"), EVERYONE, 3),
    "async, 200 turns": (model(200, "async"), EVERYONE, 1),
    "tool call": ({"work": "tool_calls", "count": 1000, "size": 100}, WITH_TOOLS, 3),
    "clock read": ({"work": "reads", "count": 4000, "size": 1000, "source": "clock"}, WITH_TOOLS, 1),
    "random read": ({"work": "reads", "count": 4000, "size": 1000, "source": "random"}, WITH_TOOLS, 1),
}


class Worker:
    def __init__(self, recorder, folder, **settings):
        self.folder = folder
        folder.mkdir()
        python = tools("bench" if recorder == "Pramana" else "peer-record") / "python"
        self.process = subprocess.Popen(
            [python, HERE / "worker.py", recorder],
            cwd=folder,
            env=environment(PYTHONHASHSEED=1, **settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def tell(self, job=None):
        self.process.stdin.write(json.dumps(job).encode() + b"\n")
        return self.hear()

    def hear(self):
        return json.loads(self.process.stdout.readline())

    def steps(self):
        """Of Pramana's newest trace, which must be whole."""
        with open_store(self.folder / ".pramana") as store:
            [newest] = store.find(Filter(limit=1))
            assert store.trace(newest.id).status == "complete"
            return newest.steps


@contextmanager
def workers(names, settings=None):
    """A name that has `settings` is Pramana with those."""
    settings = settings or {}
    with scratch() as folder, ExitStack() as stack:
        crew = {
            name: Worker("Pramana" if name in settings else name, folder / str(number), **settings.get(name, {}))
            for number, name in enumerate(names)
        }
        for worker in crew.values():
            stack.enter_context(worker.process)
            worker.hear()
        yield crew


def together(crew, job, pause=0.0):
    """Each worker's CPU seconds for a job. They go in another order for each slice."""
    order, seconds = list(crew), {}
    for worker in crew.values():
        worker.tell(job)
    while not seconds:
        time.sleep(pause)
        order = order[1:] + order[:1]
        seconds = {name: answer for name in order if (answer := crew[name].tell()) is not None}
    return seconds


def added(crew, job, pause=0.0):
    """Microseconds for each call. For `bare`, what the call itself costs."""
    seconds = together(crew, job, pause)
    return {name: (seconds[name] - (name != "bare") * seconds["bare"]) / job["count"] * 1e6 for name in crew}


def medians(samples):
    return {name: round(median(sample[name] for sample in samples), 2) for name in samples[0]}


def measure(cases=tuple(CASES), rounds=ROUNDS, only=EVERYONE):
    cpu, disk, start = defaultdict(list), defaultdict(list), 3000
    for _ in range(rounds):
        with workers([name for name in only if any(name in CASES[case][1] for case in cases)]) as everyone:
            for case in cases:
                job, names, repeats = CASES[case]
                crew = {name: worker for name, worker in everyone.items() if name in names}
                together(crew, job | {"start": 0, "count": job["size"] * 2})  # imports, and a store to write to
                before = {name: size_of(worker.folder) for name, worker in crew.items()}
                for _ in range(repeats):
                    cpu[case].append(added(crew, job | {"start": start}))
                    start += 600 * min(job["count"], 200)
                grown = {name: size_of(crew[name].folder) - before[name] for name in crew if name != "bare"}
                assert all(grown.values()), f"one recorded nothing: {grown}"
                assert job["work"] == "reads" or crew["Pramana"].steps() == job["count"]
                disk[case].append({name: size / repeats for name, size in grown.items()})
    return {
        "added_cpu_us": {case: medians(samples) for case, samples in cpu.items()},
        "disk_bytes": {case: medians(samples) for case, samples in disk.items()},
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:] or CASES), indent=2))
