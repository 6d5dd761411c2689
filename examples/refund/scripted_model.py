"""A SCRIPTED stand-in for a model provider, on loopback. It is a few rules, not a model.

Run it by itself and it prints the OPENAI_BASE_URL to use. The model `next-model` words things differently and is too
generous with refunds. Asked about order A-1003 more than once, every model changes its mind, as a sampled one may.
"""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

_ids = itertools.count(1)
_grinder_refunds = itertools.count()


def decide(model: str, messages: list[dict[str, Any]]) -> str | tuple[str, dict[str, Any]]:
    """Words for the customer, or a tool call."""
    question = next((str(message["content"]) for message in messages if message["role"] == "user"), "")
    is_next = model == "next-model"
    order_id = (re.findall(r"A-\d+", question) or ["A-1002"])[0]
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    if not results:
        return "look_up_order", {"order_id": order_id}
    if "error" in results[0]:
        return f"I cannot find order {order_id}."
    if not re.search("scratch|dent", question):
        where = f"{results[0]['item']} order is {results[0]['status']}"
        return f"Thanks for asking! Your {where}." if is_next else f"Your {where}."
    if len(results) > 1:
        return f"Sorry about that. I have refunded {results[1]['amount']}; your receipt is {results[1]['receipt']}."
    if order_id == "A-1003":
        return "refund", {"order_id": order_id, "amount": 10 if next(_grinder_refunds) else 15}
    return "refund", {"order_id": order_id, "amount": 49.9 if is_next else 20}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(size := int(self.headers["content-length"])))
        decision = decide(request["model"], request["messages"]) if request.get("tools") else "Thank you for writing."
        number = next(_ids)
        message: dict[str, Any] = {"role": "assistant", "content": decision}
        if not isinstance(decision, str):
            function = {"name": decision[0], "arguments": json.dumps(decision[1])}
            message |= {
                "content": None,
                "tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}],
            }
        choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
        usage = {"prompt_tokens": size // 4, "completion_tokens": len(str(decision)) // 4}
        body = json.dumps({"id": f"scripted-{number}", "model": request["model"], "choices": [choice], "usage": usage})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def start() -> str:
    """Serve in the background, and return the base URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


if __name__ == "__main__":
    print(f"export OPENAI_BASE_URL={start()} OPENAI_API_KEY=scripted-model-key", flush=True)
    threading.Event().wait()
