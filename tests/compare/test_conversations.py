"""Real support conversations, recorded and then compared with a model that is scripted from them."""

import json

import pytest

from support.comparing import counts, model_diff, tools_run
from support.data import data_lines
from support.model import Say, ScriptedModel
from support.project import Project

AGENT = """
import json, os
import httpx2, pramana

client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], verify=False)
results = []

def tool(name):
    def run(**arguments):
        with open("ran.log", "a") as log:
            log.write(name + "\\n")
        return results.pop(0)
    run.__qualname__ = name
    return pramana.tool(run)

@pramana.run
def handle(number, policy, customer):
    messages = [{"role": "system", "content": policy}]
    for said in customer:
        messages.append({"role": "user", "content": said})
        while messages[-1]["role"] != "assistant":
            body = {"model": "gpt-4o", "user": number, "turn": len(messages), "messages": messages}
            message = client.post("/chat/completions", json=body).json()["choices"][0]["message"]
            messages.append(message)
            for call in message.get("tool_calls", []):
                result = tool(call["function"]["name"])(**json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return messages[-1]["content"]

if __name__ == "__main__":
    for number, messages in enumerate(json.load(open("conversations.json"))):
        results[:] = [m["content"] for m in messages if m["role"] == "tool"]
        handle(number, messages[0]["content"], [m["content"] for m in messages if m["role"] == "user"])
"""
TOOL, ARGUMENT = "update_reservation_flights", "cabin"


def script(conversations, change):
    def reply(seen):
        asked = seen.json
        message = (conversations[asked["user"]][asked["turn"] :] or [{"content": "Goodbye."}])[0]
        functions = [call["function"] for call in message.get("tool_calls") or []]
        say = Say(message["content"], [(function["name"], json.loads(function["arguments"])) for function in functions])
        return change(asked["model"], say)

    return reply


def planted(say):
    return Say(say.text, [(name, given | {ARGUMENT: "first"} if name == TOOL else given) for name, given in say.calls])


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    conversations = [line["messages"] for line in data_lines("conversations/airline.jsonl")]
    project, model = Project(tmp_path_factory.mktemp("airline")), ScriptedModel()
    project.use(model)
    project.write("agent.py", AGENT)
    project.write("conversations.json", json.dumps(conversations))
    model.script = script(conversations, lambda _, say: say)
    project.record()

    def compare(change, **options):
        model.script = script(conversations, change)
        model.requests.clear()
        done = model_diff(project, "--all", "--model", "gpt-new", "--fail-on", "behavioural", **options)
        assert len(done.traces) == 100 and all(trace["compared"] and not trace["problem"] for trace in done.traces)
        assert tools_run(project) == []
        return done

    yield compare, [sum(m.get("name") == TOOL for m in messages) for messages in conversations]
    model.stop()


def test_no_change_gives_only_unchanged(corpus):
    done = corpus[0](lambda _, say: say)
    assert counts(done.report).keys() == {"unchanged"}
    assert done.report["spent"]["control"]["calls"] == 0


def test_reworded_prose_gives_no_finding(corpus):
    done = corpus[0](lambda _, say: Say(say.text and f"Certainly! {say.text.lower()}", say.calls))
    assert counts(done.report).keys() == {"cosmetic", "unchanged"}
    assert all(trace["counts"]["cosmetic"] for trace in done.traces)
    assert done.report["spent"]["control"]["calls"] == 0


def test_a_planted_argument_is_one_finding_in_each_trace_that_it_affects(corpus):
    compare, calls = corpus
    done = compare(lambda name, say: planted(say) if name == "gpt-new" else say, expect=5)
    assert done.titles == [[f"{TOOL}.{ARGUMENT} changed"] * bool(count) for count in calls]
    [group] = done.report["groups"]
    assert group["traces"] == group["controls"]["confirmed"] == sum(map(bool, calls)) > 10


def test_the_same_change_from_the_old_model_is_unstable(corpus):
    compare, calls = corpus
    done = compare(lambda _, say: planted(say))
    assert [trace["counts"]["unstable"] for trace in done.traces] == calls
    assert counts(done.report).keys() == {"unstable", "unchanged"}
