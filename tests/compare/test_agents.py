"""Comparisons of agents as people write them: with the real SDKs, with concurrency, and with changed code."""

import json
import signal
import threading
import time
from random import Random

import httpx2
import pytest

from support.comparing import AGENT, CHECK, counts, model_diff, playing, refund, tools_run
from support.model import Raw, Say, ScriptedModel
from support.project import KEYS
from support.servers import Server, free_port

START_CHILD = "import subprocess\nnotify('Starting')\nsubprocess.run([sys.executable, 'child.py', 'a'], check=True)\n"

SDKS = """
import asyncio, json, os, uuid, datetime
import pramana

@pramana.tool
def check_fraud(order): return "clean"

@pramana.tool
def refund(order, amount, key): return "paid"

def run(name, arguments):
    return refund(**arguments, key=str(uuid.uuid4())) if name == "refund" else check_fraud(**arguments)

async def chat(messages):
    import openai
    async with openai.AsyncOpenAI() as client:
        while True:
            message = (await client.chat.completions.create(model="old", messages=messages)).choices[0].message
            messages.append(message)
            for call in message.tool_calls or []:
                result = run(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
            if not message.tool_calls:
                return message.content

async def responses(messages):
    import openai
    while True:
        with openai.OpenAI().responses.stream(model="new", input=messages) as stream:
            reply = stream.get_final_response()
        calls = [item for item in reply.output if item.type == "function_call"]
        for call in calls:
            result = run(call.name, json.loads(call.arguments))
            messages.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
        if not calls:
            return reply.output_text

async def claude(messages):
    import anthropic
    async with anthropic.AsyncAnthropic() as client:
        while True:
            async with client.messages.stream(model="new", max_tokens=99, messages=messages) as stream:
                reply = await stream.get_final_message()
            calls = [block for block in reply.content if block.type == "tool_use"]
            if not calls:
                return reply.content[0].text
            results = [{"type": "tool_result", "tool_use_id": c.id, "content": run(c.name, c.input)} for c in calls]
            messages += [{"role": "assistant", "content": "…"}, {"role": "user", "content": results}]

@pramana.run
async def handle(ticket):
    content = f"{ticket}, on {datetime.datetime.now()}"
    return await globals()[os.environ.get("API", "chat")]([{"role": "user", "content": content}])

if __name__ == "__main__":
    for ticket in ("same", "noise then more"):
        asyncio.run(handle(ticket))
"""


def test_another_provider_or_a_stream_compares_alike(project, model):
    def script(seen):
        turn, flagged = seen.body.count(b'"clean"') + seen.body.count(b'"paid"'), b"noise" in seen.body
        first = ("check_fraud", {"order": "B"}) if flagged and comparing else CHECK
        amount = 200 if flagged and seen.json["model"] == "new" else 20
        return [Say(calls=[first]), Say(calls=[refund(amount)]), "Refunded."][turn]

    comparing, model.script, second = False, script, ScriptedModel()
    second.script = script
    project.write("agent.py", SDKS)
    project.record()
    comparing = True
    for api in ("responses", "claude"):
        done = model_diff(project, "--all", env={"API": api, "ANTHROPIC_BASE_URL": second.url})
        assert [counts(trace) for trace in done.traces] == [
            {"unchanged": 6},
            {"unstable": 1, "unchanged": 1, "behavioural": 1, "halted": 3},
        ]
        [finding] = done.traces[1]["findings"]
        assert (finding["title"], finding["control"]["verdict"]) == ("refund.amount changed", "confirmed")
    second.stop()
    assert {seen.json["model"] for seen in second.requests} == {"new"}
    assert not any(KEYS["ANTHROPIC_API_KEY"] in str(seen.headers) for seen in model.requests)
    assert not any(KEYS["OPENAI_API_KEY"] in str(seen.headers) for seen in second.requests)


def test_an_sdk_waits_out_a_rate_limit_and_its_reply_object_may_be_the_result(project, model):
    agent = """
        import openai, pramana

        @pramana.run
        def handle():
            client = openai.OpenAI()
            client.embeddings.create(model="embedder", input="Hello", encoding_format="float")
            return client.chat.completions.create(model="old", messages=[{"role": "user", "content": "Hello"}])

        if __name__ == "__main__":
            handle()
    """
    project.write("agent.py", agent)
    model.replies(Raw(b'{"data": [{"embedding": [0.5], "index": 0}]}'), "Hi")
    project.record()
    times = []

    def limited(seen):
        times.append(time.monotonic())
        return "Hi" if times[-1] - times[0] > 0.25 else Raw(b"{}", 429, headers={"retry-after-ms": "300"})

    model.script = limited
    done = model_diff(project, "last", "--model", "new", "--fail-on", "cosmetic")
    assert (counts(done.report), len(times)) == ({"unchanged": 3, "superseded": 1}, 2)


LOOP = """
import pramana

@pramana.tool
def check_fraud(): open("ran.log", "a").write("check_fraud ")

@pramana.tool
def refund(amount): open("ran.log", "a").write("refund ")

def pay(amount):
    try:
        refund(amount)
    except BaseException:
        print("caught")

check_fraud(); pay(20)
for amount in (20, 20):
    pay(amount)
print("approved")
"""


def test_changed_code_with_no_model_behind_it(project):
    project.write("agent.py", LOOP)
    project.record()
    for old, new, outcome, title in [
        ("pay(20)", "pay(2000)", "halted", "refund.amount changed"),
        ("check_fraud(); pay(20)", "pay(20); check_fraud()", "reordered", "refund moved"),
        ("(20, 20)", "(20,)", "behavioural", "refund missing"),
        ('print("approved")', "raise SystemExit(3)", "errored", "result failed"),
    ]:
        project.write("agent.py", LOOP.replace(old, new))
        done = model_diff(project, "last", "--fail-on", "behavioural", "--", "python", "agent.py", expect=5)
        [finding] = done.traces[0]["findings"]
        assert (finding["outcome"], finding["title"], finding["control"]["verdict"]) == (outcome, title, "not run")
        assert "caught" not in done.stdout and tools_run(project) == []


WORKERS = """
import asyncio, json, os, queue, threading
import httpx2, pramana

URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"

@pramana.tool
def refund(order, amount): return amount

def asking(order):
    return {"model": "old", "messages": [{"role": "user", "content": order}]}

def amount_in(reply):
    return json.loads(reply.json()["choices"][0]["message"]["content"])["amount"]

@pramana.run
async def tasks():
    orders, paid = asyncio.Queue(), []
    async def work(client):
        with pramana.agent("billing"):
            while True:
                order = await pramana.receive(via=orders.get)
                paid.append(refund(order, amount_in(await client.post(URL, json=asking(order)))))
                orders.task_done()
    async with httpx2.AsyncClient(verify=False) as client:
        workers = [asyncio.create_task(work(client)) for _ in range(2)]
        with pramana.agent("triage"):
            for order in "ABCDE":
                await pramana.send("billing", order, via=orders.put)
        await orders.join()
        for worker in workers:
            worker.cancel()
    return paid

@pramana.run
def threads():
    orders, paid, client = queue.Queue(), [], httpx2.Client(verify=False)
    def work():
        with pramana.agent("billing"):
            while True:
                order = pramana.receive(via=orders.get)
                paid.append(refund(order, amount_in(client.post(URL, json=asking(order)))))
                orders.task_done()
    for _ in range(2):
        threading.Thread(target=work, daemon=True).start()
    with pramana.agent("triage"):
        for order in "ABCDE":
            pramana.send("billing", order, via=orders.put)
    orders.join()
    return paid

if __name__ == "__main__":
    asyncio.run(tasks()) if os.environ["STYLE"] == "tasks" else threads()
"""


@pytest.mark.parametrize("style", ["tasks", "threads"])
def test_workers_that_share_a_queue_whichever_reply_comes_first(project, model, style):
    def script(seen):
        order, name = seen.json["messages"][0]["content"], seen.json["model"]
        time.sleep(0.25 if order == ("A" if name == "old" else "B") else 0.03)
        return json.dumps({"amount": ord(order) + (name == "worse" and order == "D")})

    model.script = script
    project.write("agent.py", WORKERS)
    project.record(env={"STYLE": style})
    [trace] = [trace["id"] for trace in project.traces("--name", style)]
    done = model_diff(project, trace, "--model", "new", "--entry", f"agent:{style}")
    assert done.titles == [[]] and counts(done.report).keys() <= {"unchanged", "cosmetic"}
    done = model_diff(project, trace, "--model", "worse", "--entry", f"agent:{style}")
    assert done.titles == [["output.amount changed"]]


def test_a_sub_agent_that_is_no_longer_called(project, model):
    review = """
    with pramana.agent("reviewer"):
        ask([{"role": "user", "content": "Review this."}])
    return message["content"]"""
    project.write("agent.py", AGENT.replace('\n    return message["content"]', review))
    project.record("a")
    project.write("agent.py", AGENT)
    [finding] = model_diff(project, "last").traces[0]["findings"]
    assert (finding["title"], finding["step"]["agent"]) == ("model call missing", "reviewer")


def test_a_tool_that_timed_out_does_so_again(project, model):
    agent = """
        import asyncio, pramana

        @pramana.tool
        async def look_up(): await asyncio.sleep(30)

        @pramana.tool
        def apologise(): pass

        async def main():
            try:
                await asyncio.wait_for(look_up(), 0.1)
            except TimeoutError:
                apologise()

        asyncio.run(main())
    """
    project.write("agent.py", agent)
    project.record()
    assert counts(model_diff(project, "last", "--", "python", "agent.py").report) == {"unchanged": 3}


def test_secrets_and_redacted_text_stay_out_of_a_comparison(project, model):
    project.write("agent.py", AGENT)
    project.write(
        "privacy.py", "def redact(text): return text.replace('4111', '####') if isinstance(text, str) else text"
    )
    project.env["PRAMANA_REDACT"] = "privacy:redact"
    said = {"old": "Paid.", "new": f"Paid to 4111 with {KEYS['OPENAI_API_KEY']}."}
    model.script = playing(lambda name, _: [[refund(20)], said[name]])
    project.record("a")
    done = model_diff(project, "last", "--model", "new")
    assert done.traces[0]["prose"][0]["new"] == "Paid to #### with [[env:OPENAI_API_KEY]]."
    assert "to 4111" not in done.stderr + json.dumps(done.report)
    project.pramana("trace", "erase", "last")
    assert b"Paid" not in project.stored_bytes()


def test_a_request_to_a_web_application(project, model):
    app = """
async def app(scope, receive, send):
    if scope["type"] == "http":
        said = ask([{"role": "user", "content": (await receive())["body"].decode()}])["content"]
        body = json.dumps({"answer": said, "refunded": "Yes" in said}).encode()
        length = (b"content-length", b"%d" % len(body))
        await send({"type": "http.response.start", "status": 200, "headers": [length]})
        for at in range(0, len(body), 9):
            await send({"type": "http.response.body", "body": body[at : at + 9], "more_body": at + 9 < len(body)})
"""
    project.write("agent.py", AGENT.partition("if __name__")[0] + app)
    said = {"old": "Yes.", "wordy": "Yes, of course, and at once.", "strict": "No."}
    model.script = lambda seen: said[seen.json["model"]]
    port = free_port()
    command = "opentelemetry-instrument", "uvicorn", "agent:app", "--port", port
    server = Server(command, [port], project.path / "log", cwd=project.path, env=project.environment())
    server.stop_signal = signal.SIGTERM  # the response comes a moment before the end of its run
    with server:
        assert httpx2.post(f"http://127.0.0.1:{port}", content="Refund me").json()["refunded"]
    done = model_diff(project, "last", "--model", "wordy", "--entry", "agent:app")
    assert counts(done.report) == {"cosmetic": 2}
    assert model_diff(project, "last", "--model", "strict", "--entry", "agent:app").titles == [
        ["result.body.refunded changed"]
    ]


def test_a_child_process_is_compared_with_its_parent_from_a_baseline_file(project, model):
    child = AGENT.replace("@pramana.run\n", "")
    project.write("child.py", child)
    project.write("agent.py", child.partition("if __name__")[0] + START_CHILD)
    model.script = playing(lambda name, _: [[refund(20 if name == "old" else 200)]])
    project.record()
    [parent] = [trace["id"] for trace in project.traces("--name", "agent.py")]
    project.pramana("baseline", "set", "./usual.pramana", parent)
    command, elsewhere = ("--", "python", "agent.py"), {"PRAMANA_STORE": "empty"}
    assert counts(model_diff(project, "--all", *command).report) == {"unchanged": 6}
    done = model_diff(project, "./usual.pramana", "--model", "new", *command, env=elsewhere)
    assert (done.titles, tools_run(project)) == ([["refund.amount changed"]], [])


def test_counting_tokens_and_work_that_nobody_waits_for_are_no_findings(project, model):
    agent = """
        import os, threading, time, httpx2, pramana

        client = httpx2.Client(base_url=os.environ["ANTHROPIC_BASE_URL"], headers={"user-agent": "Anthropic/Python"})

        @pramana.tool
        def log(): pass

        @pramana.tool
        def slow(): time.sleep(0.5)

        @pramana.run
        def handle():
            body = {"model": "old", "messages": [{"role": "user", "content": "Be fair."}]}
            client.post("/v1/messages/count_tokens", json=body)
            client.post("/v1/messages", json=body)
            threading.Thread(target=lambda: time.sleep(0.1) or log()).start()
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            slow()

        if __name__ == "__main__":
            handle()
    """
    model.script = lambda seen: Raw(b'{"input_tokens": %d}' % len(seen.body)) if "count" in seen.path else "Hi"
    project.write("agent.py", agent)
    project.record()
    project.edit("agent.py", "Be fair.", "Be generous.")
    done = model_diff(project, "--name", "handle", "--fail-on", "behavioural")
    assert counts(done.report) == {"cosmetic": 1, "unchanged": 4}


def test_a_nested_run_that_is_not_in_the_baseline_file_does_not_pass_the_gate(project, model):
    project.write("agent.py", AGENT + "    notify('done')\n")
    model.script = playing(lambda *_: [[refund(20)]])
    project.record("A")
    [script] = [trace["id"] for trace in project.traces("--name", "agent.py")]
    project.pramana("baseline", "set", "only.baseline", script)
    done = model_diff(project, "only.baseline", "--fail-on", "behavioural", "--", "python", "agent.py", expect=7)
    assert "the run handle has a trace of its own, which is not here" in done.stderr


def test_the_control_does_not_excuse_a_change_to_a_prompt_that_the_provider_stores(project, model):
    agent = """
        import os, httpx2
        httpx2.post(os.environ["OPENAI_BASE_URL"] + "/responses", json={"model": "m", "prompt": {"id": "pmpt_1"}})
    """
    project.write("agent.py", agent)
    model.script = lambda _: Say(calls=[refund(20)])
    project.record()
    model.script = lambda _: Say(calls=[refund(200)])
    done = model_diff(project, "last", "--fail-on", "behavioural", "--", "python", "agent.py", expect=5)
    assert done.traces[0]["findings"][0]["control"]["verdict"] == "not run"


def test_a_timeout_on_the_first_token_is_not_blamed_on_the_model(project, model):
    agent = """
        import asyncio, os, httpx2
        async def main():
            client, body = httpx2.AsyncClient(), {"model": "m", "stream": True}
            request = client.build_request("POST", os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
            reply = await asyncio.wait_for(client.send(request, stream=True), float(os.environ["PATIENCE"]))
            await reply.aread()
        asyncio.run(main())
    """
    project.write("agent.py", agent)
    project.record(env={"PATIENCE": 60})
    over = threading.Event()
    model.script = lambda _: Raw(
        (b": going\n\n" for _ in iter(lambda: over.wait(0.05), True)), 200, "text/event-stream"
    )
    done = model_diff(project, "last", "--", "python", "agent.py", env={"PATIENCE": 0.2}, expect=None)
    over.set()
    assert (done.returncode, done.titles) == (7, [[]])
    assert "only once it is whole" in done.traces[0]["problem"]


@pytest.mark.parametrize(("step", "count"), [("fetch", 400), ("ask", 60)])
def test_results_reach_lanes_that_share_a_semaphore_in_the_recorded_order(project, model, step, count):
    project.write(
        "agent.py",
        f"""
        import asyncio, os, random, httpx2, pramana
        client = httpx2.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"], verify=False)

        @pramana.tool
        async def fetch(number):
            await asyncio.sleep(random.random() / 200)

        async def ask(number):
            question = dict(role="user", content=str(number))
            await client.post("chat/completions", json=dict(model="m", messages=[question]))

        @pramana.run
        async def crawl():
            arrived, slots = [], asyncio.Semaphore(10)
            async def work(number):
                async with slots:
                    await {step}(number)
                    for _ in range(number % 4):
                        await asyncio.sleep(0)
                    arrived.append(number)
            await asyncio.gather(*map(work, range({count})))
            print(*arrived, file=open("arrived", "w"))

        asyncio.run(crawl())
        """,
    )
    delays = Random(1)
    model.script = lambda seen: time.sleep(delays.choice([0, 0.05])) or "Seen."
    project.record()
    [trace] = project.traces("--name", "crawl")
    steps = sorted(project.trace(trace["id"]).steps, key=lambda step: step.end.seq)
    assert counts(model_diff(project, trace["id"], "--", "python", "agent.py").report) == {"unchanged": count + 1}
    assert (project.path / "arrived").read_text().split() == [step.start.lane.rpartition("#")[2] for step in steps]
