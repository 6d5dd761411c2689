"""The agent that made the files beside it. They replay only while it does the same."""

import asyncio
import json
import os
import random
import sys
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import httpx2

import pramana

URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:9/v1") + "/chat/completions"


@dataclass
class Receipt:
    id: uuid.UUID
    amount: Decimal
    at: datetime
    seal: bytes


@pramana.tool(read_only=True)
async def look_up(order):
    await asyncio.sleep(0)
    return order, {"delivered"}


@pramana.tool
def refund(order, amount):
    print("paid for real", file=sys.stderr)
    return Receipt(uuid.uuid4(), amount, datetime.now(UTC), b"\x00\xff")


async def main(question):
    found = await asyncio.gather(look_up("A-1"), look_up("A-2"))
    policy = f"It is {datetime.now(UTC)}. Ticket {random.randrange(10**6)}. Orders: {found}"
    body = {"model": "old", "messages": [{"role": "system", "content": policy}, {"role": "user", "content": question}]}
    async with httpx2.AsyncClient() as client:
        message = (await client.post(URL, json=body)).json()["choices"][0]["message"]
        call = message["tool_calls"][0]
        receipt = refund(**json.loads(call["function"]["arguments"], parse_float=Decimal))
        print(policy, receipt, sep="\n")
        body["messages"] += [message, {"role": "tool", "tool_call_id": call["id"], "content": str(receipt.amount)}]
        async with client.stream("POST", URL, json=body | {"stream": True}) as stream:
            async for line in stream.aiter_lines():
                if line.startswith("data: {"):
                    print(json.loads(line[6:])["choices"][0]["delta"].get("content", ""), end="|")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
