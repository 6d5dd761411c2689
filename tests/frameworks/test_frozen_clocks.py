"""Libraries that move the clock for a test work under the recorder."""

import pytest

CODE = """
    import datetime as dt, time, {library}, pramana
    {start}
    echo = pramana.tool(lambda *values: values)
    with {library}.{travel}:
        print(echo(dt.datetime.now(), dt.datetime.utcnow(), dt.date.today(), time.time(), time.strftime("%Y"))[0].year)
        print(dt.datetime.now(), dt.date.today(), time.time(), time.strftime("%Y"))
    print(echo(time.time())[0] > 1.7e9, dt.datetime.now().year > 2001)
"""
TRAVELS = {"time_machine": "travel(1e9, tick=False)", "freezegun": "freeze_time('2001-09-09 01:46:40')"}


@pytest.mark.parametrize(
    ("library", "start"), [("freezegun", ""), ("time_machine", ""), ("time_machine", "pramana.instrument()")]
)
def test_the_agent_sees_the_frozen_time_and_then_the_real_one(project, needs, library, start):
    needs(library)
    project.write("agent.py", CODE.format(library=library, travel=TRAVELS[library], start=start))
    project.env["TZ"] = "UTC"
    done = project.run("python", "agent.py") if start else project.record()
    assert done.stdout == "2001\n2001-09-09 01:46:40 2001-09-09 1000000000.0 2001\nTrue True\n"
    assert project.replay().verdicts == ["exact"]
