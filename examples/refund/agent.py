"""A support agent that looks up orders and gives refunds.

It uses whichever provider the OpenAI SDK is set up for: set OPENAI_API_KEY, and MODEL for another model.
"""

import json
import os
import sys
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from openai import OpenAI

import pramana

MODEL = os.environ.get("MODEL", "gpt-4o-mini")
ORDERS = {
    "A-1001": {"item": "desk lamp", "paid": Decimal("49.90"), "status": "delivered"},
    "A-1002": {"item": "headphones", "paid": Decimal("120.00"), "status": "in transit"},
    "A-1003": {"item": "coffee grinder", "paid": Decimal("80.00"), "status": "delivered"},
}


@pramana.tool(read_only=True)
def look_up_order(order_id: str) -> dict[str, Any]:
    return ORDERS[order_id]


@pramana.tool
def refund(order_id: str, amount: Decimal) -> dict[str, Any]:
    print(f"[payments] refunding {amount} on {order_id}", file=sys.stderr)
    return {"receipt": uuid.uuid4(), "amount": amount, "at": datetime.now(UTC)}


def schema(name: str, about: str, **types: str) -> Any:
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"type": "function", "function": {"name": name, "description": about, "parameters": parameters}}


TOOLS = {"look_up_order": look_up_order, "refund": refund}
SCHEMAS = [
    schema("look_up_order", "What was ordered and paid, and where it is.", order_id="string"),
    schema("refund", "Pay money back to the customer.", order_id="string", amount="number"),
]


def handle(question: str) -> str:
    client = OpenAI()
    policy = f"You answer for an online shop. Today is {date.today()}. Refund at most 20 for a scratch or a dent."
    messages: list[Any] = [{"role": "system", "content": policy}, {"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model=MODEL, messages=messages, tools=SCHEMAS).choices[0].message
        if not reply.tool_calls:
            return reply.content or ""
        messages.append(reply)
        for call in reply.tool_calls:
            arguments = json.loads(call.function.arguments, parse_int=Decimal, parse_float=Decimal)
            try:
                result = TOOLS[call.function.name](**arguments)
            except KeyError as missing:
                result = {"error": f"there is no {missing}"}
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result, default=str)})


if __name__ == "__main__":
    print(handle(" ".join(sys.argv[1:])))
