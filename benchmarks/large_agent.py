"""An agent for large_runs.py that uses each part of the API at a given size: python large_agent.py SHAPE SIZE"""

import asyncio
import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import islice
from uuid import uuid4

import httpx2
from prose import passages

import pramana


@dataclass
class Receipt:
    order: str
    amount: Decimal
    note: str


def text(size):
    return "".join(islice(passages(1000), size // 1000))


def ask(content):
    reply = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}]}
    client = httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply)))
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": content}]}
    client.post("http://127.0.0.1/v1/chat/completions", json=body)


@pramana.tool
def refund(order, amount):
    return Receipt(order, amount, "The card will be credited within five days.")


@pramana.tool
async def fetch(number):
    await asyncio.sleep(0)
    return number


@pramana.tool
def read_document(size):
    return text(size)


@pramana.tool
def query(size):
    return [{"id": number, "note": note} for number, note in enumerate(islice(passages(80), size // 100))]


@pramana.tool
def lines(count):
    yield from islice(passages(80), count)


def steps(count):
    """Tools, messages, agents and reads."""
    inbox = queue.Queue()
    for number in range(count // 4):
        with pramana.agent("triage"):
            pramana.send("billing", {"order": uuid4().hex, "at": datetime.now()}, via=inbox.put)
        with pramana.agent("billing"):
            refund(pramana.receive(via=inbox.get)["order"], Decimal(number))
            ask(f"Confirm refund {number}.")


def tasks(count):
    async def all_at_once():
        await asyncio.gather(*map(fetch, range(count)))

    asyncio.run(all_at_once())


def threads(count):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: refund(str(number), Decimal(number)), range(count)))


def items(count):
    for _ in lines(count):
        pass


def document(size):
    ask(read_document(size))


def rows(size):
    query(size)


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))
    ask("Is that all?")
