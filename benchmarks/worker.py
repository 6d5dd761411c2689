"""One recorder's process. It does a job a slice at a time, when told, so that all recorders meet the same machine.

A job is a line of JSON in the pipe that JOBS names. Before each slice the worker prints `null` and waits for a line.
At the end it prints its CPU seconds, which include every thread and one flush at the end.
"""

import asyncio
import gc
import json
import os
import random
import resource
import sys
import time

from conversation import Conversation
from prose import passages
from recorders import RECORDERS

jobs = os.open(os.environ["JOBS"], os.O_RDONLY | os.O_NONBLOCK)
os.set_blocking(jobs, True)
recorder = RECORDERS[sys.argv[1]]()


def cpu_seconds():
    """Not from `time`, whose reads are recorded."""
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def say(answer):
    """Below `sys.stdout`, which is recorded too."""
    os.write(1, json.dumps(answer).encode() + b"\n")
    return os.read(jobs, 4096)


def sliced(items, size):
    for number, item in enumerate(items):
        if number % size == 0:
            say(None)
        yield item


# Decorated once, as in an application. What they are to do is no argument, which would be recorded.
to_do = []
one_run = recorder.run(lambda: to_do.pop()())


@recorder.run
async def one_async_run():
    await to_do.pop()()


def model_calls(count, size, start, style, flushing=False):
    conversation = Conversation(count, start, streamed=style == "streamed")
    ask = conversation.post if style == "posted" else conversation.ask

    def talk():
        client = recorder.client(conversation.client())
        for question in sliced(conversation.questions, size):
            conversation.hear(ask(client, question))
            if flushing:
                recorder.flush()

    async def talk_async():
        client = recorder.client(conversation.async_client())
        for question in sliced(conversation.questions, size):
            conversation.hear(await ask(client, question))

    def run():
        to_do.append(talk_async if style == "async" else talk)
        asyncio.run(one_async_run()) if style == "async" else one_run()

    return run


def tool_calls(count, size, start):
    notes = [note for _, note in zip(range(count), passages(200, start), strict=False)]

    @recorder.tool
    def lookup(order_id, number):
        return {"order": order_id, "status": "shipped", "total": number % 997, "note": notes[number]}

    @recorder.run
    def work():
        for number in sliced(range(count), size):
            lookup(order_id=f"order-{start + number}", number=number)

    return work


def reads(count, size, start, source):
    read = recorder.read(source, (lambda: time.time()) if source == "clock" else (lambda: random.random()))

    @recorder.run
    def work():
        for _ in sliced(range(count // 50), size // 50):
            for _ in range(50):
                read()

    return work


def unrecorded_reads(count, size, start, reader):
    """Reads that are no decision: a library's own, or those inside a tool."""
    read = asyncio.new_event_loop().time if reader == "library" else lambda: time.time()

    @recorder.tool
    def work():
        for _ in sliced(range(count // 50), size // 50):
            for _ in range(50):
                read()

    return work


def decisions(count, size, start, per_run):
    """A tool call, then nine clock and random reads, and so on."""
    notes = passages(200, start)
    lookup = recorder.tool(lambda number: {"total": number % 997, "note": next(notes)})

    @recorder.run
    def work(first):
        for number in range(first, first + per_run, 10):
            if number % size == 0:
                say(None)
            lookup(number)
            for _ in range(3):
                time.time(), time.monotonic(), random.random()

    def all_runs():
        for first in range(0, count, per_run):
            work(first)

    return all_runs


answer = "ready"
while line := say(answer):
    job = json.loads(line)
    make, starts = globals()[job.pop("work")], job.pop("starts")
    runs = [make(start=start, **job) for start in starts]
    gc.collect()  # or the full collection that the imports leave due falls on some job or other
    before = cpu_seconds()
    for run in runs:
        with recorder.conversation():
            run()
    recorder.flush()
    answer = cpu_seconds() - before
