"""An agent for each form of concurrency. Each returns what it saw in the order in which it saw it."""

import asyncio
import concurrent.futures as futures
import itertools
import os
import queue
import random
import sys
import threading
import time
from multiprocessing.pool import ThreadPool

import httpx2

import pramana

tickets = itertools.count()


@pramana.tool
def work(name):
    time.sleep(random.random() * 0.006)
    return name, next(tickets)


@pramana.tool
async def fetch(name):
    await asyncio.sleep(random.random() * 0.006)
    return name, next(tickets)


@pramana.tool
async def instant(name):
    return name, next(tickets)


@pramana.tool
async def flaky(name):
    await asyncio.sleep(random.random() * 0.006)
    if random.random() < 0.4:
        raise LookupError(name)


async def chain(seen, name, tool=fetch):
    for turn in range(2):
        seen.append(await tool(f"{name}{turn}"))
    return name


def sync_chain(seen, name):
    for turn in range(2):
        seen.append(work(f"{name}{turn}"))
    return name


async def gather(seen):
    identical = await asyncio.gather(*(fetch("same") for _ in range(4)))
    return identical, await asyncio.gather(chain(seen, "a"), chain(seen, "b", instant), chain(seen, "c"))


async def task_group(seen):
    try:
        async with asyncio.TaskGroup() as group:
            for name in "abc":
                group.create_task(chain(seen, name))
            group.create_task(flaky("d"))
    except* LookupError:
        seen.append("failed")


async def as_completed(seen):
    for next_done in asyncio.as_completed([fetch(name) for name in "abcde"]):
        seen.append(await next_done)
    try:
        for next_done in asyncio.as_completed([fetch(name) for name in "fghij"], timeout=0.003):
            seen.append(await next_done)
    except TimeoutError:
        seen.append("timed out")


async def first_completed(seen):
    tasks = [asyncio.create_task(chain(seen, name)) for name in "abc"]
    winner = await next(asyncio.as_completed(tasks))
    for task in tasks:
        task.cancel()
    return winner, [type(outcome).__name__ for outcome in await asyncio.gather(*tasks, return_exceptions=True)]


async def wait(seen):
    pending = {asyncio.create_task(fetch(name)) for name in "abcde"}
    for options in ({"return_when": asyncio.FIRST_COMPLETED}, {"timeout": 0.001}):
        if pending:
            done, pending = await asyncio.wait(pending, **options)
            seen.append([task.result() for task in done])
    for task in pending:
        task.cancel()


async def wait_for(seen):
    for name in "abc":
        try:
            seen.append(await asyncio.wait_for(chain(seen, name), 0.007))
        except TimeoutError:
            seen.append("timed out")


async def timeout(seen):
    for name in "ab":
        try:
            async with asyncio.timeout(0.009):
                await asyncio.gather(chain(seen, name), chain(seen, name.upper()))
        except TimeoutError:
            seen.append("timed out")


async def sleeps(seen):
    async def nap(name):
        await asyncio.sleep(random.random() * 0.005)
        seen.append(name)
        seen.append(await fetch(name))

    await asyncio.gather(*map(nap, "abcd"))


async def to_thread(seen):
    async def one(name):
        seen.append(await asyncio.to_thread(work, name))

    await asyncio.gather(*map(one, "abcd"))


async def streams(seen):
    async def one(http, name):
        async with http.stream("POST", "/v1/chat/completions", json={"model": "m", "stream": True}) as response:
            async for line in response.aiter_lines():
                seen.append((name, len(line)))
        seen.append((await http.post("/v1/chat/completions", json={"model": "m"})).json()["id"])

    async with httpx2.AsyncClient(base_url=os.environ["ANTHROPIC_BASE_URL"]) as http:
        await asyncio.gather(*(one(http, name) for name in "abc"))


async def message_race(seen):
    inbox = asyncio.Queue()

    async def sender():
        with pramana.agent("billing"):
            await pramana.asend("triage", await fetch("message"), via=inbox.put)

    racers = [fetch("a"), fetch("b"), pramana.areceive(via=inbox.get)]
    sending, tasks = asyncio.create_task(sender()), [asyncio.create_task(racer) for racer in racers]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    seen.extend(task.result() for task in done)
    await asyncio.gather(sending, *tasks)


def threads(seen):
    started = [threading.Thread(target=sync_chain, args=(seen, name)) for name in "abc"]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def executor(seen):
    with futures.ThreadPoolExecutor(3) as pool:
        for future in futures.as_completed([pool.submit(work, name) for name in "abcde"]):
            seen.append(future.result())
        done, _ = futures.wait([pool.submit(work, name) for name in "fg"], return_when=futures.FIRST_COMPLETED)
        seen.append([future.result() for future in done])
        try:
            seen.append(pool.submit(work, "late").result(timeout=0.003))
        except TimeoutError:
            seen.append("timed out")
        return list(pool.map(work, ["same"] * 4))


def workers(seen):
    jobs = queue.Queue()

    def worker():
        while (name := jobs.get()) is not None:
            seen.append(work(name))

    started = [threading.Thread(target=worker) for _ in range(3)]
    for thread in started:
        thread.start()
    for name in [*"abcdefg", None, None, None]:
        jobs.put(name)
    for thread in started:
        thread.join()


def semaphore(seen):
    slots = threading.BoundedSemaphore(2)

    def one(name):
        with slots:
            seen.append(work(name))
        if slots.acquire(timeout=0.001):
            seen.append(work(name.upper()))
            slots.release()

    with futures.ThreadPoolExecutor(5) as pool:
        list(pool.map(one, "abcdefghij"))


def loop_in_a_thread(seen):
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    for future in futures.as_completed([asyncio.run_coroutine_threadsafe(fetch(name), loop) for name in "abcd"]):
        seen.append(future.result())
    loop.call_soon_threadsafe(loop.stop)


def sdk_threads(seen):
    import anthropic
    import openai

    options = {"model": "m", "messages": [], "max_tokens": 9}
    calls = (openai.OpenAI().chat.completions, anthropic.Anthropic().messages)
    with futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda call: seen.append(call.create(**options).id), calls * 3))


def thread_pool(seen):
    with ThreadPool(3) as pool:
        return pool.map(work, "abcdef")


@pramana.run
def race(form):
    seen = []
    result = globals()[form](seen)
    return seen, asyncio.run(result) if asyncio.iscoroutine(result) else result


if __name__ == "__main__":
    random.seed(int(sys.argv[1]))
    for _ in range(int(sys.argv[2])):
        for form in sys.argv[3:]:
            race(form)
