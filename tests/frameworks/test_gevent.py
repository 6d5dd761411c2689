"""gevent replaces threads, locks and queues, before or after Pramana has started."""

import pytest

BEFORE = ["pass", "pramana.run(look_up)(0)", "look_up(0); os.fork() and sys.exit(os.wait()[1])"]


@pytest.mark.parametrize("before", BEFORE)
def test_greenlets_inherit_their_run_and_delivery_does_not_block_them(project, needs, before):
    needs("gevent")
    project.write(
        "agent.py",
        f"""
        import os, sys, time, pramana

        @pramana.tool
        def look_up(number):
            time.sleep(0.01 * (number % 3))
            return number

        if __name__ == "__main__":
            {before}
        from gevent import monkey, spawn
        monkey.patch_all()

        @pramana.run
        def handle(count):
            return [one.get() for one in [spawn(look_up, number) for number in range(count)]]

        if __name__ == "__main__":
            print([one.get() for one in [spawn(handle, 3), spawn(handle, 4)]], pramana.flush())
        """,
    )
    assert project.record(timeout=25).stdout == "[[0, 1, 2], [0, 1, 2, 3]] True\n"
    traces = project.traces("--name", "handle")
    assert sorted((trace["status"], trace["steps"]) for trace in traces) == [("complete", 3), ("complete", 4)]
    assert project.replay("--name", "handle", "--entry", "agent:handle").verdicts == ["exact", "exact"]
