"""Random schedules replay exactly. PRAMANA_TEST_SCHEDULES=200 runs the full sample."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

SCHEDULES = int(os.environ.get("PRAMANA_TEST_SCHEDULES", "6"))
FORMS = [
    *("gather", "task_group", "as_completed", "first_completed", "wait", "wait_for", "timeout", "sleeps", "to_thread"),
    *("streams", "message_race", "threads", "executor", "workers", "thread_pool", "sdk_threads", "loop_in_a_thread"),
    "semaphore",
]
CHANGED = """
import asyncio, sys, threading, pramana
account = [100]
@pramana.tool
async def balance(): return account[0]
@pramana.tool
async def withdraw(): account[0] -= 30
@pramana.tool
async def slow(n): await asyncio.sleep(n)

async def main():
    before = await balance(); await asyncio.create_task(withdraw())
    await asyncio.gather(slow(0.02), slow(0.01))
    try:
        await asyncio.wait_for(slow(60), 0.01)
    except TimeoutError:
        pass
    print(before)
asyncio.run(main())
"""


@pytest.mark.timeout(3000)
@pytest.mark.parametrize("form", FORMS)
def test_random_schedules_replay_exactly(project, model, form):
    delays = random.Random(1)
    model.script = lambda seen: time.sleep(delays.random() * 0.004) or "a reply in several pieces"
    shutil.copy(Path(__file__).with_name("races.py"), project.path)
    project.record(1, SCHEDULES, form, script="races.py")
    done = project.replay("--all", "--entry", "races:race", expect=None, timeout=2900)
    assert done.verdicts == ["exact"] * SCHEDULES, done.stderr


def test_every_replay_of_a_race_has_the_recorded_winner(project):
    shutil.copy(Path(__file__).with_name("races.py"), project.path)
    project.record(1, 1, "message_race", script="races.py")
    replays = [project.replay("last", "--entry", "races:race").verdicts for _ in range(SCHEDULES // 2)]
    assert replays == [["exact"]] * (SCHEDULES // 2)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "before = await balance(); await asyncio.create_task(withdraw())",
            "await asyncio.create_task(withdraw()); before = await balance()",
        ),
        ("await asyncio.gather(slow(0.02), slow(0.01))", "await slow(0.02); await slow(0.01)"),
        ("asyncio.wait_for(slow(60), 0.01)", "slow(60)"),
        ("await asyncio.gather(slow(0.02), slow(0.01))", "await asyncio.gather(slow(0.01))"),
    ],
)
def test_changed_concurrency_diverges_and_never_deadlocks(project, old, new):
    project.write("agent.py", CHANGED)
    project.record()
    project.edit("agent.py", old, new)
    done = project.replay(expect=1, timeout=60)
    assert (done.verdicts, done.stdout) == (["diverged"], "")


def test_sync_tools_of_tasks_keep_their_order(project):
    project.write("agent.py", CHANGED.replace("async def balance", "def balance").replace("await balance", "balance"))
    project.edit("agent.py", "async def withdraw():", "def pay(): account[0] -= 30\nasync def withdraw(): pay() #")
    project.record()
    assert project.replay().verdicts == ["exact"]
    spawn = "await asyncio.create_task(withdraw())"
    project.edit("agent.py", f"before = balance(); {spawn}", f"{spawn}; before = balance()")
    assert project.replay(expect=1).stdout == ""


def test_recorded_sleeps_are_not_waited_for_and_added_ones_finish(project):
    project.write("agent.py", CHANGED)
    project.record()
    project.edit("agent.py", "    print(before)", "    await asyncio.sleep(0.01)\n    print(before)")
    assert project.replay(timeout=50).verdicts == ["equivalent"]


def test_a_renamed_coroutine_keeps_its_reads(project):
    project.write(
        "agent.py",
        """
        import asyncio, random, pramana
        @pramana.tool
        async def echo(n): return n
        async def old_name(): return await echo(random.random())
        async def main(): print(await asyncio.gather(old_name(), old_name()))
        asyncio.run(main())
        """,
    )
    project.record()
    project.edit("agent.py", "old_name", "new_name")
    assert project.replay().verdicts == ["equivalent"]


def test_sixteen_threads_make_200_identical_calls(project, model):
    project.write(
        "agent.py",
        """
        import concurrent.futures, os, httpx2
        client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"])
        def ask(_): return client.post("/chat/completions", json={"model": "m"}).json()["id"]
        with concurrent.futures.ThreadPoolExecutor(16) as pool:
            print(*pool.map(ask, range(200)))
        """,
    )
    answers = project.record().stdout
    assert len(set(answers.split())) == 200
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 200)]
    done = project.replay()
    assert (done.verdicts, done.stdout) == (["exact"], answers)


def test_what_a_lane_does_after_its_run_goes_to_a_linked_trace(project):
    project.write(
        "agent.py",
        """
        import asyncio, pramana
        @pramana.tool
        async def step(name): await asyncio.sleep(0.01)
        async def later():
            await step("during")
            await step("after")
        @pramana.run
        async def handle():
            global task
            task = asyncio.create_task(later())
            await asyncio.sleep(0)
        async def main():
            await handle()
            await task
        if __name__ == "__main__": asyncio.run(main())
        """,
    )
    project.record()
    background, run = (project.trace(trace["id"]) for trace in project.traces())
    assert (background.open.link, background.status, run.status) == (run.id, "complete", "complete")
    assert [step.input.tree()["name"] for step in (*run.steps, *background.steps)] == ["during", "after"]
    assert project.replay(run.id, "--entry", "agent:handle").verdicts == ["exact"]


def test_a_coroutine_that_is_only_waited_for_has_its_caller_s_site(project):
    project.write(
        "agent.py",
        """
        import asyncio, pramana
        @pramana.tool
        async def step(): pass
        async def main(): await asyncio.wait_for(step(), 5)
        asyncio.run(main())
        asyncio.run(step())
        """,
    )
    project.record()
    assert [(step.start.lane, str(step.site)) for step in project.trace().steps] == [
        ("main", "agent.py:4 in main()"),
        ("main", "agent.py:6"),
    ]


def test_a_pool_is_as_wide_as_on_the_machine_that_recorded_it(project):
    agent = """
        import asyncio, time, pramana
        work = pramana.tool(lambda number: time.sleep((32 - number) / 100) or number)

        async def main():
            print([await done for done in asyncio.as_completed([asyncio.to_thread(work, n) for n in range(32)])])

        asyncio.run(main())
        """
    wide = "import os, pramana\nos.cpu_count = os.process_cpu_count = lambda: 64\npramana.instrument()\n"
    project.write("agent.py", wide + project.write("agent.py", agent).read_text())
    printed = project.run("python", "agent.py", env={"PYTHONHASHSEED": 1}).stdout
    project.write("agent.py", agent)
    done = project.replay()
    assert (project.trace().open.processors, done.verdicts, done.stdout) == ([64, 64], ["exact"], printed)
