"""Runs worker.py once for each recorder, and has the processes take turns at one job."""

import json
import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from statistics import median

from harness import HERE, environment, scratch, tools


class Worker:
    """`launcher` is a `pramana` subcommand to run it under, and `settings` are environment variables."""

    def __init__(self, recorder, folder, launcher=(), **settings):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        programs = tools("bench" if recorder.startswith(("Pramana", "bare")) else "peer-record")
        before = [programs / "pramana", *launcher, "--"] if launcher else []
        # A named pipe, since a replay has no standard input.
        os.mkfifo(jobs := folder / f"jobs-{os.urandom(4).hex()}")
        self.jobs = open(jobs, "r+b", buffering=0)  # noqa: SIM115
        self.process = subprocess.Popen(
            [*before, programs / "python", HERE / "worker.py", recorder],
            cwd=folder,
            env=environment(PYTHONHASHSEED=1, JOBS=jobs, **settings),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def tell(self, job=None):
        self.jobs.write(json.dumps(job).encode() + b"\n")
        return self.hear()

    def hear(self):
        return json.loads(self.process.stdout.readline())


@contextmanager
def started(crew):
    """Workers by name, once they are ready. They end with the block, and must end well."""
    with ExitStack() as stack:
        for worker in crew.values():
            stack.enter_context(worker.process)
            stack.enter_context(worker.jobs)
        for worker in crew.values():
            worker.hear()
        yield crew
    assert not [name for name, worker in crew.items() if worker.process.returncode]


@contextmanager
def workers(recorders, **variants):
    """Each of `variants` is Pramana with those settings."""
    with scratch() as folder:
        crew = {name: Worker(name, folder / name) for name in recorders}
        crew |= {name: Worker("Pramana", folder / name, **settings) for name, settings in variants.items()}
        with started(crew):
            yield crew


def model_calls(turns, style="sync", size=5):
    return {"work": "model_calls", "count": turns, "size": size, "style": style}


def runs_of(job, count):
    """Each with text of its own."""
    return job | {"starts": [3000 + 600 * job["count"] * number for number in range(count)]}


def warm_up(crew, job):
    """Imports, and a store to write to."""
    together(crew, job | {"starts": [900_000], "count": job["size"] * 2})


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
    seconds, calls = together(crew, job, pause), job["count"] * len(job["starts"])
    return {name: (seconds[name] - (name != "bare") * seconds["bare"]) / calls * 1e6 for name in crew}


def medians(samples):
    return {name: round(median(sample[name] for sample in samples), 2) for name in samples[0]}
