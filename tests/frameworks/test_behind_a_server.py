"""The common deployment: a framework's agent behind FastAPI, replayed and compared one request at a time."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx2

from support.model import Say
from support.project import BIN
from support.servers import Server, eventually, free_port

APP = """
    import json
    from fastapi import FastAPI
    from fastapi.responses import StreamingResponse
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from effects import ran

    def refund(order: str, amount: int):
        "Refund an order."
        return ran("refund")

    model = ChatOpenAI(model="m")
    agent, app = create_agent(model, [refund]), FastAPI()

    @app.post("/refunds/{order}")
    def refunds(order: str):
        async def events():
            calls = [["refund", {"order": order + part, "amount": 20}] for part in "ab"]
            messages = (await agent.ainvoke({"messages": [("user", json.dumps([calls]))]}))["messages"]
            async for chunk in model.astream("ids: " + " ".join(message.id for message in messages)):
                yield f"{chunk.id} {chunk.content}\\n"
        return StreamingResponse(events())
"""


def test_fresh_message_ids_replay_and_are_no_noise_in_a_comparison(project, agent, model, needs):
    needs("langchain", "langchain_openai")
    project.write("app.py", APP)
    port = free_port()
    command = [BIN / "opentelemetry-instrument", "uvicorn", "--port", port, "app:app"]
    server = Server(command, [port], project.path / "log", cwd=project.path, env=project.environment())
    server.stop_signal = signal.SIGTERM
    with (
        server,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=100) as client,
        ThreadPoolExecutor() as pool,
    ):
        assert all(reply.is_success for reply in pool.map(client.post, [f"/refunds/{n}" for n in range(4)]))
        eventually(lambda: [trace["status"] for trace in project.traces()] == ["complete"] * 4)
    assert project.replay("--all", "--entry", "app:app").verdicts == ["exact"] * 4

    orders = model.script

    def one_refund_grows(seen):
        reply = orders(seen)
        for _, arguments in reply.calls if isinstance(reply, Say) and seen.json["model"] == "new" else ():
            arguments["amount"] = 2000 if arguments["order"] == "0a" else 20
        return reply

    model.script = one_refund_grows
    project.pramana("model-diff", "--all", "--model", "new", "--report", "report.json", "--entry", "app:app")
    traces = json.loads((project.path / "report.json").read_text())["traces"]
    assert sorted(len(trace["findings"]) for trace in traces) == [0, 0, 0, 1]
    assert all(trace["counts"]["unchanged"] == trace["compared"] for trace in traces if not trace["findings"])
    assert agent.ran() == ["refund"] * 8
