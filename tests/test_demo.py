import subprocess
from pathlib import Path

import httpx2

DEMO = Path(__file__).parents[1] / "examples/refund/demo.py"


def test_the_demo_tells_its_story(project):
    done = project.run("python", DEMO)
    told = done.stdout + done.stderr
    assert told.count("[payments] refunding") == 2  # when recorded, and never again
    for line in (
        "exact: ",
        'amount: recorded "20", now "2000"',
        "refund.amount changed in 1 of 3 traces (behavioural)",
        "refund.amount changed in 1 of 3 traces (unstable)",
        "+ Thanks for asking!",
        "OK refund.bundle",
        "FAILED altered.bundle",
    ):
        assert line in told


def test_the_scripted_model_answers_an_agent_that_offers_no_tools(project):
    with project.start("python", DEMO.with_name("scripted_model.py"), stdout=subprocess.PIPE, text=True) as model:
        try:
            url = model.stdout.readline().split()[1].partition("=")[2]
            asked = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
            reply = httpx2.post(f"{url}/chat/completions", json=asked).json()
        finally:
            model.kill()
    assert reply["choices"][0]["finish_reason"] == "stop"
