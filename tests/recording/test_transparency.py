"""The recorder never changes the agent, and never raises into it."""

import os

import pytest

import pramana

SAME_EITHER_WAY = """
import asyncio, concurrent.futures, copy, datetime, inspect, os, pickle, random, secrets, sqlite3, subprocess, sys
import threading, time, weakref
import pandas, pydantic
import pramana

@pramana.tool
def lazy():
    print("started")
    yield (yield 1)

@pramana.tool
async def which_task():
    return asyncio.current_task().get_name()

@pramana.tool
def fail(error):
    raise error

class Event(pydantic.BaseModel):
    at: datetime.datetime = pydantic.Field(default_factory=datetime.datetime.now)

class Stamped(datetime.datetime):
    clock = time.time

async def main():
    asyncio.current_task().set_name("caller")
    print(await which_task())

random.seed(7)
generator = lazy()
print("made", inspect.isgenerator(generator), inspect.iscoroutinefunction(which_task), inspect.signature(fail))
print(next(generator), generator.send("sent"))
asyncio.run(main())
try:
    fail(error := KeyError("same"))
except KeyError as caught:
    print(caught is error)
items = list("abcdef")
random.shuffle(items)
print(random.random(), random.choice(items), items, random.sample(items, 2), random.choices(items, [1] * 6, k=2))
now = datetime.datetime.now()
print(type(now), type(Event().at), type(Stamped.now()), type(Stamped.now().clock()), type(datetime.date.today()))
print(pickle.loads(pickle.dumps(now)) == now, pandas.Timestamp(now) == now, copy.deepcopy(time.time) == time.time)
print(pickle.loads(pickle.dumps([time.time, random.random, datetime.datetime.now]))[0], threading.active_count())
system, same = random.SystemRandom(), "a" * 10
print(secrets.choice(seq=same), secrets.randbits(k=0), system.choices(population=same, k=2), system.randrange(1, None))
print(secrets.choice([pandas.Series([1, 2])]).sum(), subprocess.run(["true"], env=os.environb).returncode)
print(inspect.signature(datetime.datetime.now), inspect.signature(random.choice), inspect.ismethod(random.choice))
print([inspect.isbuiltin(one) for one in (time.time, datetime.datetime.now, random.random, os.urandom, input)])
done = [concurrent.futures.Future() for _ in range(4)]
kept = [future.set_result(1) or weakref.ref(future) for future in done]
for future in concurrent.futures.as_completed(done.pop() for _ in range(4)):
    print(sum(one() is not None for one in kept))
print(sys.stdout is sys.__stdout__, "PRAMANA_PARENT" in os.environ, sys.stdin.readline(), list(sys.stdin))
sys.exit(3)
"""
STEP = "import pramana, threading\n@pramana.tool\ndef get(n): return {}\nfor n in 1, 2: print(type(get(n)).__name__)"


def test_the_public_names():
    assert {name for name in pramana.__all__ if callable(getattr(pramana, name))} == {
        *("instrument", "run", "tool", "agent", "send", "asend", "receive", "areceive", "trace_id", "flush")
    }


def test_the_agent_does_the_same_with_and_without_the_recorder(project):
    project.write("agent.py", SAME_EITHER_WAY)
    bare = project.run("python", "agent.py", expect=3, stdin="a\r\nb\nc")
    recorded = project.record(expect=3, stdin="a\r\nb\nc")
    assert (recorded.stdout, recorded.stderr) == (bare.stdout, bare.stderr)
    assert project.trace().result["value"] == 3


def test_each_wrapper_takes_the_keywords_that_its_original_takes(project):
    project.write(
        "check.py",
        """
        import contextlib, importlib, inspect, pramana
        from pramana.instrumentors import all_instrumentors
        pramana.instrument()
        for one in all_instrumentors():
            with contextlib.suppress(ImportError):
                importlib.import_module(one.module)
        for owner, name, original in (patch for one in all_instrumentors() for patch in one._originals):
            ours, skip = inspect.getattr_static(owner, name), isinstance(owner, type)
            ours = ours if inspect.isfunction(ours) else getattr(vars(type(ours)).get("__call__"), "__func__", None)
            try:
                theirs, wrapper = inspect.signature(original), inspect.signature(ours, follow_wrapped=False)
            except (TypeError, ValueError):
                continue
            given = list(theirs.parameters.values())[skip:]
            places = [1 for one in given if one.kind is one.POSITIONAL_ONLY]
            named = {one.name: 1 for one in given if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}
            wrapper.bind(*[1] * skip, *places, **named)
            print(name)
        """,
    )
    assert {"call_later", "submit", "send", "randint"} <= set(project.run("python", "check.py").stdout.split())


def test_a_token_that_is_drawn_with_keywords_is_kept_out(project):
    project.write(
        "agent.py",
        """
        import random, pramana
        print(pramana.tool(lambda code: code)(random.SystemRandom().randint(a=10**11, b=10**12)))
        """,
    )
    assert project.record().stdout.strip().encode() not in project.stored_bytes()
    assert project.replay().verdicts == ["exact"]


def test_what_is_printed_through_a_reopened_stdout_is_compared(project):
    reopen = "import os, sys, pramana\nsys.stdout = os.fdopen(sys.stdout.fileno(), 'w', 1)\n"
    project.write("agent.py", reopen + "pramana.tool(lambda: 1)()\nprint('approved')")
    assert (project.record().stdout, project.replay().verdicts) == ("approved\n", ["exact"])
    project.edit("agent.py", "approved", "denied")
    assert project.replay(expect=1).verdicts == ["diverged"]


def test_a_run_leaves_nothing_for_the_garbage_collector(project):
    project.write(
        "agent.py",
        """
        import gc, time, pramana
        step = pramana.tool(lambda: 1)
        handle = pramana.run(lambda: (step(), time.time()))
        handle(), pramana.flush(), gc.collect(), gc.disable()
        for _ in range(100):
            handle()
        print(gc.collect())
        """,
    )
    assert project.record().stdout == "0\n"


@pytest.mark.parametrize(
    "finaliser",
    [
        "asyncio.get_running_loop().create_task(asyncio.sleep(0)).cancel()",  # as the OpenAI SDK's client closes itself
        "release()",
        "self.rows = None",
        "with pramana.agent('janitor'): pass",
    ],
)
def test_a_finaliser_may_reach_the_recorder_while_a_context_variable_is_being_set(project, finaliser):
    project.write(
        "agent.py",
        f"""
        import asyncio, contextvars, gc, pramana
        variables = [contextvars.ContextVar(str(number)) for number in range(9)]
        release = pramana.tool(lambda: None)

        @pramana.tool
        def rows():
            yield from range(2)

        class Client:
            def __del__(self):
                {finaliser}
                litter.append([(number,) * size for size in range(17, 26) for number in range(3)])

        async def main():
            for turn in range(2000):
                client = Client()
                client.itself, client.rows = client, {"rows" in finaliser} and rows()
                client.rows and next(client.rows)
                gc.set_threshold(turn % 7 + 1, 1, 1000)
                del client
                for variable in variables:
                    variable.set([turn])
                assert [variable.get() for variable in variables] == [[turn]] * 9
            gc.collect()

        litter = []
        asyncio.run(main())
        """,
    )
    project.record(env={"PYTHONMALLOC": "debug"})


def test_an_unrecordable_result_is_a_gap(project):
    project.write("agent.py", STEP.format("threading.Lock() if n == 2 else n"))
    done = project.record()
    assert done.stdout == "int\nlock\n"
    assert "tool get: a value of type _thread:lock cannot be recorded" in done.stderr
    assert project.traces()[0]["status"] == "incomplete"
    assert project.replay(expect=4).traces[0]["served"] == 1


@pytest.mark.parametrize(("size", "status"), [(2**26 - 100, "complete"), (2**26 + 1, "incomplete")])
def test_both_sides_of_the_payload_limit(project, size, status):
    project.write("agent.py", STEP.format(f"'x' * {size} if n == 2 else ''"))
    done = project.record()
    assert (done.stdout, project.traces()[0]["status"]) == ("str\nstr\n", status)
    assert ("past the limit of 64 MiB" in done.stderr) == (status == "incomplete")
    project.replay(expect=0 if status == "complete" else 4)


@pytest.mark.parametrize(("limit", "status"), [(2, "complete"), (1, "incomplete")])
def test_both_sides_of_the_step_limit(project, limit, status):
    lowered = f"from pramana.recording import recorder\nrecorder.LONG_PROCESS_RUN = 1\nrecorder.MAX_STEPS = {limit}\n"
    project.write("agent.py", lowered + STEP.format("n"))
    done = project.record()
    [trace] = project.traces()
    assert (done.stdout, trace["status"], trace["steps"]) == ("int\nint\n", status, limit)
    assert (f"past the limit of {limit} steps" in done.stderr) == (status == "incomplete")
    assert project.replay(expect=0 if status == "complete" else 4).traces[0]["served"] == limit


def test_a_store_that_cannot_be_written_loses_nothing(project):
    project.write("agent.py", STEP.format("n"))
    project.write("blocked", "a file, so no folder can be made under it, even by root")
    done = project.record(env={"PRAMANA_STORE": "blocked/store", "PRAMANA_SPOOL": "spool"})
    assert done.stdout == "int\nint\n"
    assert "cannot use the store" in done.stderr and "pramana flush" in done.stderr
    project.pramana("flush", env={"PRAMANA_SPOOL": "spool"})
    assert project.replay().verdicts == ["exact"]


def test_a_spool_that_cannot_be_written_is_a_clear_warning(project):
    project.write("agent.py", STEP.format("n"))
    project.write("blocked", "")
    done = project.record(env={"PRAMANA_STORE": "blocked/store"})
    assert done.stdout == "int\nint\n"
    assert "Decisions are being lost" in done.stderr


def test_a_full_disk_ends_in_a_gap(project):
    """A limit on the size of files fails writes halfway, as a full disk does."""
    limit = "import os, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))\n"
    project.write("agent.py", limit + STEP.format("os.urandom(400_000).hex() if n == 1 else n"))
    done = project.record()
    assert done.stdout == "str\nint\n"
    assert "Decisions are being lost" in done.stderr
    trace = project.trace()
    assert (trace.status, trace.broken, trace.steps[1].output.tree()) == ("incomplete", None, {"value": 2})
    assert "could not be written" in trace.gaps[0].detail


def test_the_store_is_private_and_ignores_itself(project):
    project.write("agent.py", STEP.format("n"))
    project.record()
    store = project.path / ".pramana"
    assert (store / ".gitignore").read_text() == "*\n"
    assert [os.stat(path).st_mode & 0o077 for path in (store, store / "traces.db", store / "spool")] == [0, 0, 0]


def test_a_burst_then_a_clean_exit_loses_nothing(project):
    project.write("agent.py", "import pramana\n@pramana.tool\ndef f(n): return n\nprint(sum(map(f, range(5000))))")
    project.record()
    assert list((project.path / ".pramana/spool").glob("*.spool")) == []
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 5000)]
    assert project.replay().verdicts == ["exact"]


def test_limits_and_switches_of_the_application_s_tracing_do_not_touch_decisions(project):
    project.write("agent.py", STEP.format("'y' * 5000"))
    project.record(
        env={
            "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": 1024,
            "OTEL_SDK_DISABLED": "true",
            "OTEL_TRACES_SAMPLER": "always_off",
        }
    )
    assert project.trace().steps[0].output.tree() == {"value": "y" * 5000}
    assert project.replay().verdicts == ["exact"]


def test_a_script_that_takes_no_step_leaves_no_trace(project):
    project.write("agent.py", "import time\nfor _ in range(100_000): time.time()")
    project.record()
    assert project.traces() == []


@pytest.mark.parametrize(
    ("broken", "said"),
    [
        ("pramana.recording.twins:Twins.begin", "the recorder failed"),
        ("pramana.recording.recorder:_Step._pace", "the recorder failed"),
        ("pramana_proto.delta:DeltaWriter.entry", "a decision could not be recorded"),
    ],
)
def test_a_fault_of_the_recorder_s_own_is_a_gap(project, broken, said):
    project.write(
        "agent.py",
        """
        import pkgutil, sys, threading, pramana
        step = pramana.tool(lambda: "done")
        step()
        owner, _, name = sys.argv[1].rpartition(".")
        setattr(pkgutil.resolve_name(owner), name, lambda *_: 1 / 0)
        worker = threading.Thread(target=lambda: print(step()))
        worker.start()
        worker.join()
        """,
    )
    done = project.record(broken)
    assert (done.stdout, project.traces()[0]["status"]) == ("done\n", "incomplete")
    assert f"{said}: ZeroDivisionError" in done.stderr


@pytest.mark.parametrize("error", ["TimeoutError", "LookupError", "KeyboardInterrupt"])
def test_what_a_signal_handler_raises_reaches_the_agent_wherever_it_strikes(project, error):
    project.write(
        "agent.py",
        f"""
        import functools, random, signal, pramana

        def on_alarm(raised, *given):
            raised.append(1)
            raise {error}

        work = pramana.tool(lambda rows: {{"rows": rows}})
        signal.signal(signal.SIGALRM, functools.partial(on_alarm, raised := []))
        caught = 0

        @pramana.run
        def job(delay):
            signal.setitimer(signal.ITIMER_REAL, delay)
            while len(raised) == caught:
                work([{{"id": number}} for number in range(5)])

        for delay in range(300):
            try:
                job(0.0002 + delay / 300_000)
            except {error}:
                pass
            else:
                print("swallowed")
            caught = len(raised)
        """,
    )
    assert project.record().stdout == ""
    with project.store() as store:
        traces = [store.trace(trace["id"]) for trace in project.traces("--name", "job")]
    assert [(trace.status, trace.close.detail) for trace in traces] == [("complete", error)] * 300


def test_what_the_agent_ships_to_workers_with_cloudpickle_still_loads_there(project):
    project.write(
        "agent.py",
        """
        import dataclasses, datetime as dt, functools, random, subprocess, sys, time, cloudpickle, pramana

        @dataclasses.dataclass
        class Job:
            made: dt.datetime = dataclasses.field(default_factory=dt.datetime.now)
            clock = dt.datetime.now

        def in_worker(work, before=""):
            load = f"import pickle, sys; {before}; print(pickle.load(sys.stdin.buffer)())"
            sent = cloudpickle.dumps(work)
            done = subprocess.run([sys.executable, "-I", "-c", load], input=sent, capture_output=True)
            print(done.stdout.decode().strip() or done.stderr.decode())

        reads = [Job, Job().clock, dt.date.today, functools.partial(dt.datetime.now, dt.UTC), time.time, random.random]
        in_worker(lambda: [type(read()).__name__ for read in reads], "sys.modules['pramana'] = None")
        step = pramana.run(pramana.agent("billing")(pramana.tool(lambda: "done")))
        step()
        in_worker(step, "pass")
        """,
    )
    assert project.record().stdout == "['Job', 'datetime', 'date', 'datetime', 'float', 'float']\ndone\n"


@pytest.mark.parametrize(
    "endless",
    [
        "for page in pramana.tool(pages)(): pass",
        "for page in pramana.run(pages)(): pass",
        "for page in pramana.tool(lambda: (yield from range(300_000)))(): pass",
        "for page in pages(): pramana.send('far away', page, via=len)",
    ],
)
def test_what_never_ends_is_not_kept_in_memory(project, endless):
    project.write(
        "agent.py",
        f"""
        import resource, pramana
        def pages():
            for number in range(400):
                yield f"{{number:01000000}}"
        {endless}
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
        """,
    )
    done = project.run("sh", "-c", "opentelemetry-instrument python agent.py; true")  # which has no peak to inherit
    assert int(done.stdout) < 300
    assert ("past the limit of 64 MiB" in done.stderr) == ("(pages)" in endless)


DAEMON = """
import contextlib, os, pramana
echo = pramana.tool(lambda value: value)
echo("before")
for fd in range(3, 64):
    with contextlib.suppress(OSError):
        {closing}
own = [open(f"own-{{number}}", "w") for number in range(8)]
echo("after")
print(sum(os.path.getsize(file.name) for file in own))
"""


@pytest.mark.parametrize("closing", ["os.close(fd)", "os.closerange(3, 64)", "os.dup2(1, fd)"])
def test_an_agent_that_closes_every_descriptor_keeps_its_files_and_its_trace(project, closing):
    project.write("agent.py", DAEMON.format(closing=closing))
    assert project.record().stdout == "0\n"
    assert [(trace["status"], trace["steps"]) for trace in project.traces()] == [("complete", 2)]
    assert project.replay().verdicts == ["exact"]
