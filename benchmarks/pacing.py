"""What recording adds when steps are over a second apart, as a real model's are: python benchmarks/pacing.py

Every call then starts with cold caches, and Pramana's shipper sends each step alone to PostgreSQL or an endpoint. The
figures are the agent's own CPU time: the database's and the receiver's are not in them.
"""

import json
from contextlib import ExitStack

from crew import added, model_calls, runs_of, warm_up, workers
from harness import scratch
from recorders import RECORDERS

from support.pipeline import PROTOCOLS, Receiver
from support.postgres import programs, running_postgres
from support.project import Project

PAUSE = 1.1
RUNS = 2


def measure():
    with ExitStack() as stack:
        project = Project(stack.enter_context(scratch()))
        receiver = stack.enter_context(Receiver(project, project.path / "store"))
        variants = {f"Pramana to {name.partition('/')[0]}": receiver.sending(name) for name in PROTOCOLS}
        if programs():
            postgres = stack.enter_context(running_postgres(fsync=True))
            variants["Pramana to PostgreSQL"] = {"PRAMANA_STORE": postgres.url()}
        crew, job = stack.enter_context(workers(RECORDERS, **variants)), model_calls(20, size=1)
        warm_up(crew, job | {"size": 5})
        paced = added(crew, runs_of(job, RUNS), PAUSE)
        assert [one.steps for one in receiver.summaries(limit=2 * RUNS)] == [20] * 2 * RUNS
        flushed = added({name: crew[name] for name in ("bare", "Pramana")}, runs_of(job | {"flushing": True}, 5))
    return {
        "added_cpu_us": {name: round(us) for name, us in paced.items()},
        "flushed_each_step_us": round(flushed["Pramana"]),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
