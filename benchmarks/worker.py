"""One recorder's process. It does a job a slice at a time, when told, so that all recorders meet the same machine.

A job is a line of JSON. After each slice the worker prints `null` and waits for a line. At the end it prints its CPU
seconds, which include every thread and the flush.
"""

import asyncio
import json
import os
import random
import resource
import sys
import time

from conversation import Conversation
from prose import passages
from recorders import RECORDERS

recorder = RECORDERS[sys.argv[1]]()


def cpu_seconds():
    """Not from `time`, whose reads are recorded."""
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def say(answer):
    """Below `sys.stdin` and `sys.stdout`, which are recorded too."""
    os.write(1, json.dumps(answer).encode() + b"\n")
    return os.read(0, 4096)


def sliced(items, size):
    for number, item in enumerate(items):
        if number and number % size == 0:
            say(None)
        yield item


def model_calls(count, size, start, style):
    conversation = Conversation(count, start, streamed=style == "streamed")

    @recorder.run
    def talk():
        client = recorder.client(conversation.client())
        for question in sliced(conversation.questions, size):
            conversation.hear(conversation.ask(client, question))

    @recorder.run
    async def talk_async():
        client = recorder.client(conversation.async_client())
        for question in sliced(conversation.questions, size):
            conversation.hear(await conversation.ask(client, question))

    return (lambda: asyncio.run(talk_async())) if style == "async" else talk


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


answer = "ready"
while line := say(answer):
    job = json.loads(line)
    work = globals()[job.pop("work")](**job)
    say(None)
    before = cpu_seconds()
    with recorder.conversation():
        work()
    recorder.flush()
    answer = cpu_seconds() - before
