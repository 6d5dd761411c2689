"""The content-free spans on the application's provider."""

import json
import textwrap

import pytest

from pramana_proto.trace import read_trace
from support.model import Raw

TRACING = """
import json, time
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

provider = TracerProvider()
exporter = ConsoleSpanExporter(out=open("spans.jsonl", "w"), formatter=lambda span: span.to_json(indent=None) + "\\n")
provider.add_span_processor(BatchSpanProcessor(exporter))
trace.set_tracer_provider(provider)
span = trace.get_tracer("shop").start_as_current_span
"""
NESTED = """
import asyncio, os
import httpx2, pramana
from opentelemetry import trace
from tracing import span

def ask():
    httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json={"model": "m-1", "messages": ["private"]})

@pramana.tool
def lookup(key):
    assert trace.get_current_span().name == "request"
    ask()
    with span("query"):
        inner()

@pramana.tool
def inner():
    return "private"

@pramana.tool
async def wait(name):
    await asyncio.sleep(0.01)

async def act(name):
    with pramana.agent(name):
        await asyncio.create_task(wait("private"))

@pramana.run
def escalate():
    with span("theirs", attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "inner"}):
        inner()
    ask()
    raise KeyError("private")

@pramana.run
async def handle():
    lookup("private")
    with pramana.agent("triage"):
        await asyncio.gather(act("billing"), act("fraud"))
    try:
        escalate()
    except KeyError:
        pass

with span("request"):
    asyncio.run(handle())
"""
SEEDED = """
import random, sys
import pramana
import tracing

random.seed(7)
for _ in range(3):
    print(pramana.tool(lambda: 1)(), random.random())
if sys.argv[1:]:
    tracing.provider.shutdown()
"""


@pytest.fixture
def spans(project):
    project.write("tracing.py", TRACING)
    return lambda: [json.loads(line) for line in (project.path / "spans.jsonl").read_text().splitlines()]


def paths(spans):
    by_id = {span["context"]["span_id"]: span for span in spans}

    def path(span):
        return (f"{path(by_id[span['parent_id']])} > " if span["parent_id"] else "") + span["name"]

    return sorted(map(path, spans))


def test_twins_are_rightly_parented_and_hold_no_content(project, model, spans):
    project.write("agent.py", NESTED)
    model.replies("private", Raw(b'{"error": "private"}', 429))
    project.record()
    run = "request > invoke_workflow handle"
    triage, escalate = f"{run} > invoke_agent triage", f"{run} > invoke_workflow escalate"
    assert paths(spans()) == [
        "request",
        run,
        f"{run} > execute_tool lookup",
        f"{run} > execute_tool lookup > chat m-1",
        triage,
        f"{triage} > invoke_agent billing",
        f"{triage} > invoke_agent billing > execute_tool wait",
        f"{triage} > invoke_agent fraud",
        f"{triage} > invoke_agent fraud > execute_tool wait",
        escalate,
        f"{escalate} > chat m-1",
        "request > query",
        "request > query > execute_tool inner",
        "request > theirs",
    ]
    assert "private" not in json.dumps(spans())
    answered, refused = (span for span in spans() if span["name"] == "chat m-1")
    usage = {"gen_ai.usage.input_tokens": 11, "gen_ai.usage.output_tokens": 7, "code.function.name": "ask"}
    assert answered["attributes"].items() >= (usage | {"gen_ai.request.model": "m-1"}).items()
    assert (refused["attributes"]["error.type"], refused["status"]) == ("429", {"status_code": "ERROR"})
    for span in (span for span in spans() if span["name"].startswith("invoke_workflow")):
        trace = project.trace(span["attributes"]["pramana.trace_id"])
        assert (span["attributes"]["pramana.records"], span["attributes"]["pramana.head"]) == (
            trace.count,
            trace.head.hex(),
        )
        assert f"0x{trace.open.otel_trace_id}" == span["context"]["trace_id"]


@pytest.mark.parametrize("arguments", [(), ("shut down",)])
def test_a_scripts_span_arrives_and_its_seeded_sequence_is_its_own(project, spans, arguments):
    project.write("agent.py", SEEDED)
    alone = project.run("python", "agent.py", *arguments)
    recorded = project.record(*arguments)
    assert (recorded.stdout, recorded.stderr) == (alone.stdout, "")
    assert paths(spans()) == ["invoke_workflow agent.py", *["invoke_workflow agent.py > execute_tool <lambda>"] * 3]
    trace, witness = project.trace(), spans()[-1]["attributes"]
    with project.store() as store:
        covered = read_trace(trace.id, list(store.entries(trace.id))[: witness["pramana.records"]])
    assert (covered.head.hex(), len(covered.steps)) == (witness["pramana.head"], 3)
    assert arguments or covered.head == trace.head


def test_a_processor_that_prints_or_raises_reaches_neither_agent_nor_trace(project, spans):
    noisy = """
        from opentelemetry.sdk.trace import SpanProcessor

        class Noisy(SpanProcessor):
            def on_start(self, span, parent_context=None):
                print(span.name, time.time())

            def on_end(self, span):
                raise RuntimeError("private")

        provider.add_span_processor(Noisy())
    """
    project.write("tracing.py", TRACING + textwrap.dedent(noisy))
    project.write("agent.py", SEEDED)
    recorded = project.record()
    assert "execute_tool" in recorded.stdout and "RuntimeError" in recorded.stderr
    assert project.replay().verdicts == ["exact"]


def test_the_span_that_anthropics_sdk_makes_is_not_doubled(project, model, spans):
    agent = """
        import anthropic
        from tracing import span

        client = anthropic.Anthropic()
        with span("request"):
            client.messages.create(model="m-1", max_tokens=9, messages=[{"role": "user", "content": "a"}])
    """
    project.write("agent.py", agent)
    project.record()
    [theirs] = [span for span in spans() if "gen_ai.request.model" in span["attributes"]]
    assert "pramana.trace_id" not in theirs["attributes"]
    assert paths(spans()) == sorted(["request", f"request > {theirs['name']}", "request > invoke_workflow agent.py"])
    assert f"0x{project.trace().steps[0].start.otel_parent_id}" == theirs["context"]["span_id"]
