"""Record, replay and compare against a real open model. Opt-in, since it needs a server:

    python -m venv .tools/model && .tools/model/bin/pip install 'transformers[serving]' torch requests pillow
    .tools/model/bin/transformers serve HuggingFaceTB/SmolLM2-135M-Instruct --host 127.0.0.1 --port 8000 &
    REAL_MODEL_URL=http://127.0.0.1:8000/v1 pytest tests/test_real_model.py

Any OpenAI-compatible server will do. REAL_MODEL names another model.
"""

import os

import pytest

from support.comparing import counts, model_diff

URL = os.environ.get("REAL_MODEL_URL")
MODEL = os.environ.get("REAL_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
pytestmark = pytest.mark.skipif(not URL, reason="REAL_MODEL_URL is not set")

AGENT = """
    import os, random
    from openai import OpenAI
    import pramana

    @pramana.tool
    def book_flight(city):
        open("booked", "a").write(city + "\\n")
        return "booked"

    def ask(prompt, **options):
        messages = [{"role": "user", "content": prompt}]
        return OpenAI().chat.completions.create(model=os.environ["MODEL"], messages=messages, **options)

    answer = ask("What is the capital of France?", temperature=0, max_tokens=12).choices[0].message.content
    book_flight(next(city for city in ("Paris", "Rome") if city in answer))

    sampling = {"temperature": 1.5, "seed": random.getrandbits(31), "max_tokens": 24}
    sampling["extra_body"] = {"generation_config": '{"do_sample": true}'}  # transformers is greedy without it
    for chunk in ask("Invent a long, strange story about a trip.", stream=True, **sampling):
        print(chunk.choices and chunk.choices[0].delta.content or "", end="|", flush=True)
"""
RUN = ("--", "python", "agent.py")


def test_a_sampled_stream_replays_offline_and_a_prompt_change_is_found(project):
    project.env |= {"OPENAI_BASE_URL": URL, "OPENAI_API_KEY": "no-key-is-needed", "MODEL": MODEL}
    project.write("agent.py", AGENT)
    first, second = project.record().stdout, project.record().stdout
    assert first != second and second.count("|") > 3

    replayed = project.replay()
    assert (replayed.verdicts, replayed.stdout) == (["exact"], second)
    assert second.replace("|", "").split()[0] in project.pramana("trace", "show", "last").stdout

    project.edit("agent.py", "long, strange story about a trip", "short poem about the sea")
    assert project.replay(expect=1).verdicts == ["diverged"]
    reworded = model_diff(project, "last", "--fail-on", "behavioural", *RUN)
    assert counts(reworded.traces[0]) == {"unchanged": 2, "cosmetic": 2}

    project.edit("agent.py", "France", "Italy")
    moved = model_diff(project, "last", "--fail-on", "behavioural", *RUN, expect=5)
    assert all(word in moved.stdout + moved.stderr for word in ("book_flight", "Paris", "Rome"))
    assert (project.path / "booked").read_text() == "Paris\n" * 2  # only when it was recorded
