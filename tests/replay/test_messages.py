"""Several agents, in one process and across processes."""

import textwrap

import pytest

ONE_PROCESS = """
import os, queue, threading, pramana
jobs, answers = queue.Queue(maxsize=1), queue.PriorityQueue()

@pramana.tool
def price(n): return n * os.getpid()

@pramana.agent("billing")
def billing():
    while (job := pramana.receive(via=jobs.get)) is not None:
        pramana.send("triage", (job["n"], price(job["n"])), via=answers.put)
        jobs.task_done()

thread = threading.Thread(target=billing)
thread.start()
with pramana.agent("triage"):
    for n in range(3):
        pramana.send("billing", {"n": n}, via=jobs.put)
    jobs.join()
    print([pramana.receive(via=answers.get) for _ in range(2)], answers.get())
jobs.put(None)
thread.join()
"""
TWO_PROCESSES = """
import json, multiprocessing, os, subprocess, sys, pramana

@pramana.tool
def price(n):
    open("ran", "w").close()
    return n * os.getpid()

def billing(get, put, **options):
    with pramana.agent("billing"):
        pramana.send("triage", price(pramana.receive(via=get)["n"]), via=put, **options)

def triage(get, put, **options):
    with pramana.agent("triage"):
        pramana.send("billing", {"n": 2}, via=put, **options)
        print(pramana.receive(via=get))

def lines(reader, writer):
    return lambda: json.loads(reader.readline()), lambda message: print(json.dumps(message), file=writer, flush=True)

if __name__ == "__main__":
    if sys.argv[1] == "child":
        billing(*lines(sys.stdin, sys.stdout), envelope=True)
    elif sys.argv[1] == "pipes":
        with subprocess.Popen([sys.executable, __file__, "child"], stdin=-1, stdout=-1, text=True) as child:
            triage(*lines(child.stdout, child.stdin), envelope=True)
    else:
        context = multiprocessing.get_context(sys.argv[1])
        there, back = context.Queue(), context.Queue()
        child = context.Process(target=billing, args=(there.get, back.put))
        child.start()
        triage(back.get, there.put)
        child.join()
"""


def links(trace):
    return [step.end.link for step in trace.steps if step.start.name == "receive"]


def test_agents_that_share_queues(project):
    project.write("agent.py", ONE_PROCESS)
    printed = project.record().stdout
    trace = project.trace()
    senders = {f"{trace.id}:{step.number}": step.start.agent for step in trace.steps if step.start.name == "send"}
    assert [senders.get(link) for link in links(trace)].count("triage") == 3
    done = project.replay()
    assert (done.verdicts, done.stdout) == (["exact"], printed)
    project.edit("agent.py", 'pramana.agent("billing")', 'pramana.agent("sales")')
    assert project.replay(expect=1).verdicts == ["diverged"]


def test_a_receiver_that_is_slow_to_go_on_has_still_made_room_in_its_queue(project):
    # The receiver's message leaves the queue at once, and its step ends only after the sender's next has.
    slow = """
        class Slow(queue.Queue):
            def get(self):
                job = super().get()
                select.select([], [], [], 0.1)
                return job
        jobs = Slow(maxsize=1)
    """
    project.write("agent.py", ONE_PROCESS)
    project.edit("agent.py", "import os,", "import os, select,")
    project.edit("agent.py", "@pramana.tool", f"{textwrap.dedent(slow)}@pramana.tool")
    printed = project.record().stdout
    done = project.replay()
    assert (done.verdicts, done.stdout) == (["exact"], printed)


@pytest.mark.parametrize("how", ["fork", "spawn", "pipes"])
def test_agents_in_two_processes_are_linked_and_replay_together(project, how):
    project.write("agent.py", TWO_PROCESSES)
    printed = project.record(how).stdout
    (project.path / "ran").unlink()
    child, parent = (project.trace(trace["id"]) for trace in project.traces())
    assert (child.open.link.partition(":")[0], child.status) == (parent.id, "complete")
    assert (links(child), links(parent)) == ([f"{parent.id}:1"], [f"{child.id}:3"])
    shown = project.pramana("trace", "show", parent.id).stdout
    assert shown.index("send") < shown.index("price") < shown.rindex("receive")
    done = project.replay(parent.id)
    assert (done.verdicts, done.stdout, done.traces[0]["served"]) == (["exact"], printed, 5)
    project.edit("agent.py", '(via=get)["n"]', '(via=get)["n"] + 1')
    assert project.replay(parent.id, expect=1).traces[0]["divergences"][0]["decision"] == "tool price"
    assert not (project.path / "ran").exists()


def test_four_workers_fork_during_writes(project):
    project.write(
        "agent.py",
        """
        import os, threading, pramana
        @pramana.tool
        def step(n): return n
        def steps(count): [step(n) for n in range(count)]
        busy = threading.Thread(target=steps, args=(3000,))
        busy.start()
        children = []
        for _ in range(4):
            step(-1)
            if not (pid := os.fork()):
                steps(100)
                os._exit(0)
            children.append(pid)
        busy.join()
        for pid in children: os.waitpid(pid, 0)
        """,
    )
    project.record()
    traces = [project.trace(trace["id"]) for trace in project.traces()]
    assert sorted((len(trace.steps), trace.status) for trace in traces) == [(100, "complete")] * 4 + [
        (3004, "complete")
    ]
