from pathlib import Path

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
