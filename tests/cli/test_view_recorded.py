"""The views of what the recorder really writes."""

import json
import re

from support.model import Raw, Say
from support.viewing import Ui

AGENTS = """
    import asyncio, json, multiprocessing, secrets, uuid
    import openai, pramana

    @pramana.tool
    async def lookup(order):
        await asyncio.sleep(0)
        return {"A-17": 20}[order]

    @pramana.tool
    def mail(text):
        return "sent"

    async def billing(inbox, outbox):
        with pramana.agent("billing"):
            order = await pramana.receive(via=inbox.get)
            found = await asyncio.gather(lookup(order), lookup("B-1"), return_exceptions=True)
            await pramana.send("triage", found[0], via=outbox.put)

    async def triage():
        inbox, outbox, client = asyncio.Queue(), asyncio.Queue(), openai.AsyncOpenAI()
        worker = asyncio.create_task(billing(inbox, outbox))
        with pramana.agent("triage"):
            messages = [{"role": "user", "content": "Refund A-17."}]
            first = (await client.chat.completions.create(model="gpt-4o", messages=messages)).choices[0].message
            await pramana.send("billing", json.loads(first.tool_calls[0].function.arguments)["order"], via=inbox.put)
            total = await pramana.receive(via=outbox.get)
            messages += [first, {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": str(total)}]
            async for _ in await client.chat.completions.create(model="gpt-4o", messages=messages, stream=True):
                pass
        await worker

    def mailer(queue):
        with pramana.agent("mailer"):
            mail(pramana.receive(via=queue.get))

    print(uuid.uuid4())
    open("token", "w").write(secrets.token_hex(16))
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=mailer, args=(queue,))
    child.start()
    asyncio.run(triage())
    with pramana.agent("triage"):
        pramana.send("mailer", "done", via=queue.put)
    child.join()
"""
ASKS = """
    import json, os, httpx2, pramana

    @pramana.tool
    def refund(amount):
        return "done"

    request = {"model": "old", "messages": [{"role": "user", "content": "Refund me."}]}
    reply = httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=request).json()
    arguments = json.loads(reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])
    refund(**arguments)
"""
REFUND = """
    import os, signal, sys, pramana

    @pramana.tool
    def refund(amount):
        if sys.argv[1:]:
            os.kill(os.getpid(), signal.SIGKILL)

    refund(20)
"""


def test_concurrent_agents_in_two_processes_with_a_retry_a_stream_and_a_failure(project, model):
    project.write("agent.py", AGENTS)
    busy = Raw(b'{"error": {"message": "busy"}}', 429, headers={"retry-after-ms": "1"})
    model.replies(busy, Say(calls=[("ask_billing", {"order": "A-17"})]), "You get 20 back.")
    drawn = project.record().stdout.strip()
    [trace_id] = [trace["id"] for trace in project.traces("--name", "agent.py")]

    def show(*options):
        return project.pramana("trace", "show", trace_id, *options).stdout

    steps = [one for one in json.loads(show("--json"))["decisions"] if one["step"]]
    assert [f"{one['agent']} {one['name']} {one['outcome']}".removesuffix(" returned") for one in steps] == [
        *["triage chat", "triage chat", "triage send"],
        *["billing receive", "billing lookup", "billing lookup raised", "billing send"],
        *["triage receive", "triage chat", "triage send", "mailer receive", "mailer mail"],
    ]
    decisions = show()
    assert f"uuid4 = {drawn}  at agent.py:" in decisions
    assert "secret = placeholder" in decisions
    assert (project.path / "token").read_text() not in decisions
    assert "out KeyError: 'B-1'" in decisions
    turns = [line for line in show("--view", "conversation").partition("\n\n")[2].splitlines() if line[0] == " "]
    assert turns == ["  Refund A-17.", "  HTTP 429: busy", '  order="A-17"', "  -> 20", "  You get 20 back."]
    with Ui(project) as ui:
        agents, timeline = (ui.get(f"/traces/{trace_id}/{view}").text for view in ("agents", "timeline"))
    assert [
        agents.count(f'title="{way}"') for way in ("triage to billing", "billing to triage", "triage to mailer")
    ] == [1] * 3
    assert (timeline.count('<div class="lane">'), timeline.count(' failed" href')) == (5, 2)


def test_a_run_that_was_killed_shows_its_tool_as_unfinished(project):
    project.write("agent.py", REFUND)
    project.record("die", expect=-9)
    shown = project.pramana("trace", "show", "last").stdout
    assert "#1 tool refund  unfinished, at agent.py:8\n     in  amount=20\n" in shown
    assert shown.endswith("result  none: the run is still going, or was killed\n")


def test_both_commands_write_a_page(project, model):
    project.write("agent.py", ASKS)
    model.script = lambda seen: Say(calls=[("refund", {"amount": 20 if seen.json["model"] == "old" else 2000})])
    project.record()
    project.pramana("model-diff", "last", "--model", "new", "--report", "diff.html", "--", "python", "agent.py")
    project.edit("agent.py", "refund(**arguments)", "refund(2000)")
    project.pramana("replay", "last", "--report", "replay.HTML", "--", "python", "agent.py", expect=1)
    for name, words in (("diff.html", "control: confirmed"), ("replay.HTML", ">diverged</span> <strong>agent.py")):
        page = (project.path / name).read_text("utf-8")
        assert words in page
        assert re.findall("<mark>(.*?)</mark>", page)[1:3] == ["20", "2000"]
