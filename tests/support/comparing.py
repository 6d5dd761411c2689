"""A small support agent, and a way to compare it through the installed command."""

import json

from support.model import Say

# Plain httpx2, because importing an SDK costs more than all the rest of a test.
AGENT = """
import json, os, sys
import httpx2, pramana

def ran(name):
    with open("ran.log", "a") as log:
        log.write(name + "\\n")
    return f"{name} done"

@pramana.tool(read_only=True)
def get_order(order): return ran("get_order")

@pramana.tool
def check_fraud(order): return ran("check_fraud")

@pramana.tool
def refund(order, amount): return ran("refund")

@pramana.tool
def notify(text): return ran("notify")

client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], verify=False)

def ask(messages, model="old"):
    for attempt in range(2):
        headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        reply = client.post("/chat/completions", json={"model": model, "messages": messages}, headers=headers)
        if reply.status_code != 429:
            break
    return reply.raise_for_status().json()["choices"][0]["message"]

@pramana.run
def handle(ticket):
    messages = [{"role": "system", "content": "Be fair."}, {"role": "user", "content": ticket}]
    while (message := ask(messages)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            result = globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return message["content"]

if __name__ == "__main__":
    for ticket in sys.argv[1:]:
        handle(ticket)
"""
CHECK = ("check_fraud", {"order": "A"})


def refund(amount):
    return "refund", {"order": "A", "amount": amount}


def playing(turns_for):
    """A script that gives the next of `turns_for(model, ticket)`: a text, a list of calls, or any other reply."""

    def script(seen):
        messages = seen.json["messages"]
        turns = turns_for(seen.json["model"], next(m["content"] for m in messages if m["role"] == "user"))
        turn = sum(message["role"] == "assistant" for message in messages)
        said = turns[turn] if turn < len(turns) else "Done."
        said = said() if callable(said) else said
        return Say(calls=said) if isinstance(said, list) else said

    return script


def model_diff(project, *arguments, **options):
    """The result also has the JSON `report`, its `traces`, and the `titles` of their findings."""
    target = () if "--" in arguments or "--entry" in arguments else ("--entry", "agent:handle")
    report = project.path / "comparison.json"
    report.unlink(missing_ok=True)
    (project.path / "ran.log").unlink(missing_ok=True)
    done = project.pramana("model-diff", "--report", report, *arguments, *target, **options)
    done.report = json.loads(report.read_text()) if report.exists() else {}
    done.traces = done.report.get("traces", [])
    done.titles = [[finding["title"] for finding in trace["findings"]] for trace in done.traces]
    for counted in [done.report, *done.traces] if done.report else []:
        assert len(counted["counts"]) == 9
        assert sum(counted["counts"].values()) == counted["compared"]
    return done


def counts(trace):
    return {outcome: count for outcome, count in trace["counts"].items() if count}


def tools_run(project):
    log = project.path / "ran.log"
    return log.read_text().split() if log.exists() else []
