"""How fast `pramana ui` and `trace show` answer on a large store: python benchmarks/views.py

The store has 100,000 small traces, one of 10,000 decisions, and one that is a single long conversation. A page's time
is the median of five requests, from the request to the last byte; the server's CPU time is given beside it, and
PostgreSQL's is not in that.
"""

import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from harness import meter, scratch
from prose import passages

from pramana_exporter.store import open_store
from support.postgres import programs, running_postgres
from support.project import Project
from support.viewing import Scene, Ui, calls, result, said

TRACES = 100_000
DECISIONS = 10_000
LONG_CALLS = 1000
REPEATS = 5


def small_trace(number, now):
    """Every trace calls `lookup`. The older half uses one model and the newer another, so some searches go deep."""
    older = number < TRACES // 2
    trace = Scene(name=f"handle_{number % 20}", started=now - (TRACES - number) * 10**10)
    trace.ask([said("user", f"Where is order {number}?")], said("assistant", "On its way."), "old" if older else "new")
    trace.tool("lookup", {"order": number}, "shipped")
    if number % 10_000 == 0:
        trace.tool("escalate", {"order": number}, None)
    return trace.tool("legacy_refund" if older else "refund", {"order": number}, None).close()


def large_trace():
    """Conversations of ten model calls and ten tool calls, with a 2 KB system prompt, in eight lanes."""
    trace = Scene(name="batch")
    for number in range(DECISIONS // 20):
        messages = [said("system", "Follow the policy. " * 108), said("user", f"Check order {number}.")]
        for turn in range(10):
            messages += [calls((f"call_{turn}", "lookup", {"order": number, "line": turn}))]
            messages += [result(f"call_{turn}", f"Line {turn} of order {number} has shipped. " * 5)]
        trace.converse(messages, lane=f"main/worker#{number % 8}", agent=f"checker {number % 8}")
    return trace.close()


def long_trace():
    """One conversation, in which each request repeats all the turns before it."""
    text, messages = passages(300), [said("system", next(passages(2000)))]
    for turn in range(LONG_CALLS // 2):
        messages += [said("user", next(text)), calls((f"call_{turn}", "lookup", {"order": turn}))]
        messages += [result(f"call_{turn}", next(text)), said("assistant", next(text))]
    return Scene(name="chat").converse(messages).close()


def fill(locations):
    now, large, long = time.time_ns(), large_trace(), long_trace()
    with ExitStack() as stack:
        stores = [stack.enter_context(open_store(location, create=True)) for location in locations]
        for first in range(0, TRACES, 1000):
            entries = [entry for number in range(first, first + 1000) for entry in small_trace(number, now).entries]
            for store in stores:
                store.add(entries)
        for store, location in zip(stores, locations, strict=True):
            store.add([*large.entries, *long.entries])
            if not isinstance(location, Path):
                store.database.query("ANALYZE")  # as autovacuum does within a minute
        return large.id, stores[0].trace(large.id).open.otel_trace_id, long.id


def pages(large_id, otel_id, long_id):
    trace = f"/traces/{large_id}"
    return {
        "list": "/",
        "list, page 1,000": "/?page=1000",
        "search by id": f"/?id={large_id[:8]}",
        "search by OTel trace id": f"/?id={otel_id}",
        "search by time": "/?since=5d&until=4d",
        "search by name": "/?name=handle_7",
        "search by a model of the older half": "/?model=old",
        "search by a tool of every trace": "/?tool=lookup",
        "search by a rare tool": "/?tool=escalate",
        "search by a model and a tool that never meet": "/?model=old&tool=refund",
        "decisions": trace,
        "decisions, last page": f"{trace}?page=999",
        "conversation": f"{trace}/conversation",
        "conversation, last page": f"{trace}/conversation?page=999",
        "one conversation of 1,000 calls, last page": f"/traces/{long_id}/conversation?page=999",
        "timeline": f"{trace}/timeline",
        "agents": f"{trace}/agents",
    }


def time_page(ui, path):
    times, before = [], ui.cpu_seconds()
    for _ in range(REPEATS):
        started = time.perf_counter()
        assert ui.get(path).status in (200, 303)
        times.append(time.perf_counter() - started)
    return {"ms": round(median(times) * 1000), "cpu_ms": round((ui.cpu_seconds() - before) / REPEATS * 1000)}


def time_command(project, location, *arguments):
    used = meter(Path(sys.executable).with_name("pramana"), *arguments, cwd=project.path, PRAMANA_STORE=location)
    return {"ms": round(used.seconds * 1000), "cpu_ms": round(used.cpu_seconds * 1000)}


def time_store(project, location, large_id, otel_id, long_id):
    with Ui(project, location) as ui:
        figures = {name: time_page(ui, path) for name, path in pages(large_id, otel_id, long_id).items()}
    figures["trace list --limit 50"] = time_command(project, location, "trace", "list", "--limit", "50")
    figures["trace show, all of it"] = time_command(project, location, "trace", "show", large_id)
    return figures


def measure():
    with ExitStack() as stack:
        project = Project(stack.enter_context(scratch()))
        locations = {"sqlite": project.path / ".pramana"}
        if programs():
            locations["postgresql"] = stack.enter_context(running_postgres()).new_database()
        ids = fill(list(locations.values()))
        return {name: time_store(project, location, *ids) for name, location in locations.items()}


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
