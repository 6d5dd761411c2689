"""What a comparison costs beyond the model's own time: python benchmarks/model_diff.py

The model is scripted and answers at once. Times are the CPU time of `pramana model-diff` and all that it starts.
"""

import json
import time

from harness import children_seconds, scratch

from support.comparing import AGENT, model_diff, playing, refund
from support.model import ScriptedModel
from support.project import Project
from support.simulation import compare

TURNS = 20


def corpus(traces):
    """Seconds for a corpus of 20-turn traces, in which the new model rewords its last reply."""
    model = ScriptedModel()
    with scratch() as folder:
        project = Project(folder)
        project.use(model)
        project.write("agent.py", AGENT)
        model.script = playing(lambda name, _: [*([refund(turn)] for turn in range(TURNS - 1)), f"Done by {name}."])
        project.record(*range(traces))
        before = children_seconds()
        done = model_diff(project, "--all", "--model", "new", "--fail-on", "behavioural", timeout=1800)
        seconds = children_seconds() - before
    model.stop()
    assert done.report["compared"] == traces * 2 * TURNS
    return seconds


def classifier(steps):
    """Microseconds a step to read both runs, referee one and classify them, with no process or socket."""

    def agent(world):
        for ticket in range(steps // 2):
            with world.within(f"handle#{ticket}"):
                [call] = world.ask([{"role": "user", "content": f"Ticket {ticket}"}]).tool_calls
                world.tool(call.name, call.arguments)

    began = time.process_time()
    compared = compare([[refund(ticket)] for ticket in range(steps // 2)], old=agent)
    assert compared.counts["unchanged"] == steps + 1
    return (time.process_time() - began) / steps * 1e6


def measure():
    small, large = corpus(10), corpus(60)
    return {
        "seconds for 10 traces": round(small, 2),
        "ms for each further 20-turn trace": round((large - small) / 50 * 1000),
        "us a step, trace of 200 steps": round(classifier(200)),
        "us a step, trace of 20,000 steps": round(classifier(20_000)),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
