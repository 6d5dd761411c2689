"""What a trace of a corpus costs to replay, beside a process for each with vcrpy or cassetter.

    python benchmarks/corpus.py

One agent on the OpenAI SDK plays real support conversations, strung together to 20 and 200 model calls. Ours is the CPU
time of `pramana replay --jobs 1` and all its processes, start-up included, over the number of traces. A peer's is
that of one process, which replays one cassette and by default does not compare the requests. Rounds are interleaved,
and the figures are their medians. Needs the public test data.
"""

import json
from itertools import cycle, islice
from statistics import median

from harness import cpu_seconds, scratch, tools

from support.data import data_lines
from support.model import Say, ScriptedModel
from support.project import Project

SIZES = {20: 300, 200: 40}  # traces in the corpus, by their turns
ROUNDS = 3
AGENT = """
import json, sys
from openai import OpenAI

client = OpenAI()

def answer(call):
    return next(results)

def handle(ticket):
    global results
    with open(f"{ticket}.json") as file:
        case = json.load(file)
    messages, customer, results = case["opening"], iter(case["customer"]), iter(case["results"])
    for _ in range(case["turns"]):
        reply = client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
        messages.append(reply.to_dict())
        for call in reply.tool_calls or ():
            messages.append({"role": "tool", "tool_call_id": call.id, "content": answer(call.function.arguments)})
        if not reply.tool_calls:
            messages.append({"role": "user", "content": next(customer)})
    return reply.content

if __name__ == "__main__":
    for ticket in sys.argv[1:]:
        handle(ticket)
"""
# Each in its quickest format. cassetter cannot load 200 turns from its default, YAML.
PEERS = {
    "vcrpy": "import vcr; cassette = vcr.use_cassette('vcrpy.json', serializer='json', record_mode=mode)",
    "cassetter": "import cassetter; cassette = cassetter.use_cassette('cassetter.toml', record_mode=mode)",
}
PEER_MAIN = "import sys; mode = sys.argv[1]\n{}\nwith cassette:\n    import agent; agent.handle('0')"


def write_case(project, number, turns, conversations):
    """Returns the model's replies."""
    messages = (m for c in islice(cycle(conversations), number, None) for m in c["messages"][2:])
    case = {"opening": conversations[number % len(conversations)]["messages"][:2], "customer": [], "results": []}
    replies = []
    for message in messages:
        if message["role"] == "assistant":
            calls = [
                (c["function"]["name"], json.loads(c["function"]["arguments"])) for c in message.get("tool_calls") or ()
            ]
            replies.append(Say(message["content"], calls))
        else:
            case["customer" if message["role"] == "user" else "results"].append(message["content"])
        if len(replies) > turns + 20:  # so that neither list runs out
            break
    project.write(f"{number}.json", json.dumps(case | {"turns": turns}))
    return replies[:turns]


def one_size(project, turns, traces):
    conversations, model = data_lines("conversations/airline.jsonl"), ScriptedModel()
    peer_python = tools("peer-record") / "python"
    project.use(model)
    project.env["PATH"] = f"{tools('bench')}:{project.env['PATH']}"  # on the peers' Python and SDK
    project.write("agent.py", AGENT)
    scripts = [write_case(project, number, turns, conversations) for number in range(traces)]
    model.replies(*(reply for script in [scripts[0]] * len(PEERS) + scripts for reply in script))
    for name, opening in PEERS.items():
        project.write(f"with_{name}.py", PEER_MAIN.format(opening))
        project.run(peer_python, f"with_{name}.py", "all")
    project.record(*range(traces), env={"PRAMANA_TOOLS": "agent:answer", "PRAMANA_RUNS": "agent:handle"}, timeout=900)
    model.stop()

    def ours(count):
        done = project.pramana("replay", "--limit", count, "--jobs", 1, "--entry", "agent:handle", timeout=900)
        assert done.stderr.endswith(f"{count} traces: {count} exact\n"), done.stderr

    runs = {
        "pramana": (lambda: ours(traces), traces),
        "pramana, in a corpus of two": (lambda: ours(2), 2),
        **{name: (lambda name=name: project.run(peer_python, f"with_{name}.py", "none"), 1) for name in PEERS},
    }
    rounds = [{name: cpu_seconds(run) / count for name, (run, count) in runs.items()} for _ in range(ROUNDS)]
    ms = {name: round(1000 * median(one[name] for one in rounds)) for name in runs}
    share = ms["pramana"] / min(ms[name] for name in PEERS)
    return {"traces": traces, "cpu_ms_per_trace": ms, "share_of_best_peer": round(share, 3)}


def measure(sizes=SIZES):
    figures = {}
    for turns, traces in sizes.items():
        with scratch() as folder:
            figures[f"{turns} turns"] = one_size(Project(folder), turns, traces)
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
