"""Beside other instrumentations: the recording is whole, no model span is doubled, and theirs are unchanged."""

import json

import pytest

from support.pipeline import among_neighbours

AGENT = """
import json, os, random, sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter

class ToFile(SpanExporter):
    def export(self, spans):
        with open("spans.jsonl", "a") as file:
            for span in spans:
                fields = {"scope": span.instrumentation_scope.name, "name": span.name, "root": span.parent is None}
                print(json.dumps(fields | {"events": len(span.events), "attributes": dict(span.attributes)}), file=file)

processor = SimpleSpanProcessor(ToFile())
if sys.argv[1] == "logfire":
    import logfire
    logfire.configure(send_to_logfire=False, console=False, additional_span_processors=[processor])
    logfire.instrument_openai()
else:
    trace.get_tracer_provider().add_span_processor(processor)  # the distro has set it
    if sys.argv[1] == "official":
        from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    else:
        from openinference.instrumentation.openai import OpenAIInstrumentor
    OpenAIInstrumentor().instrument()

import openai, pramana

@pramana.tool
def refund(password):
    return "private " * 500

random.seed(7)
client = openai.OpenAI()
with trace.get_tracer("shop").start_as_current_span("ticket"):
    messages = [{"role": "user", "content": "my password is private " * 100}]
    print(client.chat.completions.create(model="m-1", messages=messages).choices[0].message.content)
    print(len(refund("private")))
    for chunk in client.chat.completions.create(model="m-1", messages=messages, stream=True):
        print(chunk.choices[0].delta.content)
print(random.random())
pramana.flush()
"""
LIMITS = {"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": 3, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": 1}


def run(project, *arguments, env, launcher=("opentelemetry-instrument",)):
    (project.path / "spans.jsonl").write_text("")
    done = project.run(*launcher, "python", "agent.py", *arguments, env=env)
    return done, [json.loads(line) for line in (project.path / "spans.jsonl").read_text().splitlines()]


def comparable(span):
    """Without the values that differ from one run to the next."""
    varies = ("id", "output.value", "response_data", "time_to_first", "logfire.msg", "duration", "logfire.metrics")
    return span | {"attributes": {k: any(part in k for part in varies) or v for k, v in span["attributes"].items()}}


@pytest.mark.parametrize(
    ("neighbour", "more"), [("official", {}), ("openinference", {}), ("logfire", {}), ("official", LIMITS)]
)
def test_beside_a_model_instrumentor(project, model, neighbour, more):
    project.write("agent.py", AGENT)
    model.script = lambda seen: "private reply"
    env = among_neighbours(project) | more
    options = {}
    if neighbour == "logfire":  # it sets the provider, so the distro must not
        options["launcher"] = ()
        project.edit("agent.py", "import json,", "import pramana; pramana.instrument()\nimport json,")
    alone, theirs = run(project, neighbour, env=env | {"PRAMANA_RECORD": 0}, **options)
    beside, spans = run(project, neighbour, env=env, **options)
    assert beside.stdout == alone.stdout
    assert set(beside.stderr.splitlines()) == set(alone.stderr.splitlines())  # the SDK warns of each cut attribute
    assert len(theirs) >= 3
    assert [comparable(span) for span in spans if span["scope"] != "pramana"] == list(map(comparable, theirs))
    ours = [span for span in spans if span["scope"] == "pramana"]
    assert [span["name"] for span in ours] == ["execute_tool refund", "invoke_workflow agent.py"]
    assert "private" not in json.dumps(ours)
    assert more or "pramana.head" in ours[1]["attributes"]
    trace = project.trace()
    assert (trace.status, len(trace.steps)) == ("complete", 3)
    assert trace.steps[0].input.bytes().count(b"my password is private") == 100
    assert trace.steps[1].output.tree() == {"value": "private " * 500}


SMALL = (
    AGENT[: AGENT.index("processor =")]
    + """
import pramana
if not isinstance(trace.get_tracer_provider(), TracerProvider):
    trace.set_tracer_provider(TracerProvider())
trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(ToFile()))
with trace.get_tracer("shop").start_as_current_span("ticket"):
    print(len(pramana.tool(lambda: "private " * 500)()), pramana.flush())
"""
)


@pytest.mark.parametrize(
    "silenced", [{"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": 0}, {"OTEL_SDK_DISABLED": "true"}]
)
def test_what_silences_the_applications_tracing_does_not_reach_the_recording(project, silenced):
    project.write("agent.py", SMALL)
    env = silenced | LIMITS
    assert run(project, env=env)[1] == []
    assert project.replay(env=env).verdicts == ["exact"]


def test_pramanas_own_database_calls_make_no_spans(project):
    project.write("agent.py", SMALL)
    done, spans = run(project, env=among_neighbours(project, "sqlite3"))
    assert (done.stdout, [span["scope"] for span in spans]) == ("4000 True\n", ["pramana", "shop", "pramana"])
