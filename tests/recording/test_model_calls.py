"""Model calls through the real SDKs give the same bare, recorded and replayed."""

import base64
import gzip
import json
import struct
import threading
import time
import zlib

import brotli
import pytest

from support.data import data_lines
from support.model import Raw, Say, render

# Each agent is written once, with `await`. For the sync SDKs those words are taken out.
PRELUDE = """
import asyncio, json, os, sys
import anthropic, openai, pydantic, pramana
MESSAGES = [{"role": "user", "content": "hi"}]
URL = os.environ["ANTHROPIC_BASE_URL"]
"""
HELPERS = """
class Answer(pydantic.BaseModel):
    text: str

async def main():
    gpt, claude = openai.AsyncOpenAI(), anthropic.AsyncAnthropic()
    reply = await gpt.chat.completions.create(model="m", messages=MESSAGES)
    print(reply, await gpt.chat.completions.create(model="m", messages=[*MESSAGES, reply.choices[0].message]))
    raw = await gpt.chat.completions.with_raw_response.create(model="m", messages=MESSAGES)
    print(raw.status_code, raw.headers["content-type"], raw.parse().id, raw.elapsed is not None)
    async with gpt.chat.completions.with_streaming_response.create(model="m", messages=MESSAGES) as response:
        print(await response.json())
    parsed = await gpt.chat.completions.parse(model="m", messages=MESSAGES, response_format=Answer)
    print(parsed.choices[0].message.parsed)
    async with gpt.chat.completions.stream(model="m", messages=MESSAGES) as stream:
        print([event.type async for event in stream], await stream.get_final_completion())
    async with gpt.responses.stream(model="m", input="hi") as stream:
        print((await stream.get_final_response()).output_text)
    stream = await gpt.chat.completions.create(model="m", messages=MESSAGES, stream=True)
    print(isinstance(stream, openai.AsyncStream), await stream.close())
    async with claude.messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream:
        print([text async for text in stream.text_stream], await stream.get_final_message())
    print(await claude.messages.create(model="m", max_tokens=9, messages=MESSAGES))
    print(await gpt.embeddings.create(model="e", input="hi"))
    print(await gpt.audio.transcriptions.create(model="w", file=("a.wav", b"\\x00\\xff" * 999)))
    print(await gpt.files.create(file=("a.jsonl", b"{}"), purpose="batch"), await gpt.files.delete("file-a1b2c3d4"))
    azure = openai.AsyncAzureOpenAI(azure_endpoint=URL, api_version="2024-10-21", api_key=os.environ["OPENAI_API_KEY"])
    print(await azure.chat.completions.create(model="deployed", messages=MESSAGES))
    bedrock = anthropic.AsyncAnthropicBedrock(base_url=URL, aws_region="eu-west-1")
    print(await bedrock.messages.create(model="anthropic.c-v1:0", max_tokens=9, messages=MESSAGES))
    async with bedrock.messages.stream(model="anthropic.c-v1:0", max_tokens=9, messages=MESSAGES) as stream:
        print(await stream.get_final_text())
    for encoding in ("gzip", "br"):
        print(await gpt.chat.completions.create(model=encoding, messages=MESSAGES))
        stream = await gpt.chat.completions.create(model=encoding, messages=MESSAGES, stream=True)
        print([chunk.choices[0].delta async for chunk in stream])
    print(await gpt.chat.completions.create(model="overloaded once", messages=MESSAGES))
    for model, client in (("slow", gpt.with_options(timeout=0.2)), ("refused", gpt), ("broken stream", gpt)):
        try:
            once = client.with_options(max_retries=0).chat.completions
            print([chunk.id async for chunk in await once.create(model=model, messages=MESSAGES, stream=True)])
        except Exception as error:
            print(repr(error), type(error.__cause__))
"""
TRAFFIC = """
async def main():
    gpt, claude = openai.AsyncOpenAI(max_retries=0), anthropic.AsyncAnthropic(max_retries=0)
    calls = {"completions": gpt.chat.completions, "responses": gpt.responses, "messages": claude.messages}
    for number, (path, request) in enumerate(json.load(open("requests.json"))):
        needed = {key: request[key] for key in ("model", "messages", "max_tokens", "stream") if key in request}
        needed = {key: value for key, value in needed.items() if path != "/v1/responses" or key in ("model", "stream")}
        try:
            extra = {"extra_body": request, "extra_headers": {"x-number": str(number)}, "timeout": 60}
            reply = await calls[path.rpartition("/")[2]].create(**needed, **extra)
            print(repr([event async for event in reply] if request.get("stream") else reply))
        except (openai.APIStatusError, anthropic.APIStatusError) as error:
            print(repr(error), error.status_code, error.body)
"""


def write_agent(project, body, style):
    text = PRELUDE + body + "\nasyncio.run(main())\n"
    if style == "sync":
        for word in ("async ", "await ", "Async"):
            text = text.replace(word, "")
        text = text.replace("asyncio.run(main())", "main()")
    project.write("agent.py", text)


def event_stream(events):
    """Bedrock's binary framing."""
    names = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode() for k, v in names.items()
    )
    for event in events:
        payload = json.dumps({"bytes": base64.b64encode(event.partition(b"data: ")[2].strip()).decode()}).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
        yield frame + struct.pack(">I", zlib.crc32(frame))


def provider(seen):
    """Answers every endpoint in HELPERS, the same each time."""
    if "/embeddings" in seen.path:
        return Raw(b'{"data": [{"embedding": [0.5, 1.5], "index": 0}], "model": "e"}')
    if "/audio/" in seen.path or "/files" in seen.path:
        return Raw(json.dumps({"id": "file-1", "text": f"{len(seen.body)} bytes"}).encode())
    name = seen.json.get("model")
    if seen.path.endswith("-stream"):
        seen.body = b'{"stream": true}'
        return Raw(event_stream(render(seen, Say("from Bedrock"), 1).body), 200, "application/vnd.amazon.eventstream")
    reply = render(seen, Say('{"text": "a fine answer"}'), 1)
    if name in ("gzip", "br"):
        body = reply.body if isinstance(reply.body, bytes) else b"".join(reply.body)
        packed = (gzip.compress if name == "gzip" else brotli.compress)(body)
        reply.body, reply.headers = iter([packed[:30], packed[30:]]), {"content-encoding": name}
    elif name == "overloaded once" and seen.headers["x-stainless-retry-count"] == "0":
        return Raw(b"{}", 429, headers={"retry-after-ms": 20})
    elif name == "refused":
        return Raw(b'{"error": {"message": "no"}}', 400)
    elif name == "slow":
        time.sleep(0.6)
    elif name == "broken stream":
        reply.body = (piece if number < 2 else 1 / 0 for number, piece in enumerate(reply.body))
    return reply


def same_three_ways(project, model, **replay_env):
    bare = project.run("python", "agent.py").stdout
    assert project.record().stdout == bare
    asked = len(model.requests)
    done = project.replay(
        env=dict.fromkeys(("OPENAI_BASE_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")) | replay_env
    )
    assert (done.verdicts, len(model.requests)) == (["exact"], asked)
    assert done.stdout == bare


@pytest.mark.parametrize("style", ["sync", "async"])
def test_helpers_providers_encodings_and_errors(project, model, style):
    model.script = provider
    project.env |= {"AWS_ACCESS_KEY_ID": "AKIATESTTESTTEST", "AWS_SECRET_ACCESS_KEY": "aws-secret-for-tests"}
    write_agent(project, HELPERS, style)
    for name in ("brotli", "brotlicffi"):
        project.write(f"without/{name}.py", "raise ImportError")
    same_three_ways(project, model, PYTHONPATH="without")
    steps = project.trace().steps
    assert [step.start.name for step in steps if step.start.kind == "tool"] == ["POST /v1/files", "DELETE /v1/files/*"]
    assert {step.start.model for step in steps} >= {"m", "e", "w", "deployed", "anthropic.c-v1:0"}
    assert [step.end.detail for step in steps if step.start.model == "overloaded once"] == ["429", ""]
    assert (steps[0].end.input_tokens, steps[0].end.output_tokens) == (11, 7)


@pytest.mark.parametrize("style", ["sync", "async"])
def test_public_traffic(project, model, style):
    exchanges = data_lines("traffic/exchanges.jsonl")

    def script(seen):
        exchange = exchanges[int(seen.headers["x-number"])]
        body = exchange["response"].encode()
        pieces = (body[at : at + 997] for at in range(0, len(body), 997))
        return Raw(
            pieces if "stream" in exchange["content_type"] else body, exchange["status"], exchange["content_type"]
        )

    model.script = script
    project.write("requests.json", json.dumps([[exchange["path"], exchange["request"]] for exchange in exchanges]))
    write_agent(project, TRAFFIC, style)
    same_three_ways(project, model)
    assert project.traces()[0]["steps"] == len(exchanges) == 250


def test_public_conversations(project, model):
    conversations = [line["messages"] for line in data_lines("conversations/airline.jsonl")]

    def script(seen):
        message = conversations[int(seen.headers["x-number"])][len(seen.json["messages"])]
        return Raw(json.dumps({"id": "c", "choices": [{"index": 0, "message": message}]}).encode())

    model.script = script
    project.write("conversations.json", json.dumps(conversations))
    project.write(
        "agent.py",
        """
        import json, openai, pramana
        client = openai.OpenAI()

        @pramana.tool
        def world(number, at, arguments): return CONVERSATIONS[number][at]

        @pramana.run
        def act(number, roles):
            messages = []
            for at, role in enumerate(roles):
                if role == "assistant":
                    which = {"x-number": str(number)}
                    reply = client.chat.completions.create(model="m", messages=messages, extra_headers=which)
                    messages.append(reply.choices[0].message.to_dict())
                else:
                    messages.append(world(number, at, messages[-1].get("tool_calls") if messages else None))
            return messages

        if __name__ == "__main__":
            CONVERSATIONS = json.load(open("conversations.json"))
            for number, messages in enumerate(CONVERSATIONS):
                assert act(number, [message["role"] for message in messages]) == messages
        """,
    )
    project.record()
    assert project.replay("--all", "--entry", "agent:act").verdicts == ["exact"] * 100


@pytest.mark.parametrize("library", ["httpx", "httpx2"])
def test_streams_are_live_and_may_be_dropped_and_bodies_may_be_generators(project, model, library):
    seen_first = threading.Event()

    def held_open():
        yield b"data: one\n\n"
        yield b"data: at once\n\n" if seen_first.wait(20) else b"data: buffered\n\n"
        time.sleep(0.3)
        yield b"data: three\n\n"

    model.script = lambda seen: Raw(held_open()) if b"stream" in seen.body else seen_first.set() or Raw(seen.body)
    project.write(
        "agent.py",
        f"""
        import asyncio, os, {library} as http
        async def body():
            for piece in (b'{{"model":', b' "m"}}'): yield piece
        async def main():
            async with http.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"]) as client:
                async with client.stream("POST", "/chat/completions", json={{"model": "m", "stream": 1}}) as reply:
                    pieces = reply.aiter_bytes()
                    print(await anext(pieces), (await client.post("/chat/completions", content=body())).json())
                    print(await anext(pieces))
        asyncio.run(main())
        """,
    )
    printed = project.record().stdout
    assert "at once" in printed and "{'model': 'm'}" in printed
    assert [step.end.outcome for step in project.trace().steps] == ["abandoned", "returned"]
    done = project.replay()
    assert (done.verdicts, done.stdout) == (["exact"], printed)
    project.edit("agent.py", "print(await anext(pieces))", "print(await anext(pieces)); await anext(pieces)")
    assert "read further" in project.replay(expect=1).stderr


def test_a_stream_s_pieces_are_ordered_from_when_another_lane_begins(project):
    project.write(
        "agent.py",
        """
        import asyncio, httpx2, pramana

        async def pieces():
            for piece in (b"a", b"b", b"c", b"d", b"e"):
                await asyncio.sleep(0)
                yield piece

        async def main():
            transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=pieces()))
            client = httpx2.AsyncClient(transport=transport)
            async with client.stream("POST", "http://model/v1/chat/completions", json={"model": "m"}) as response:
                async for piece in response.aiter_raw():
                    print(piece)
                    if piece == b"b":
                        other = asyncio.create_task((done := asyncio.Event()).wait())
                    elif piece == b"d":
                        done.set()
                        await other

        asyncio.run(main())
        """,
    )
    printed = project.record().stdout
    [step] = project.trace().steps
    assert [bool(mark) for mark in step.end.marks] == [False, False, False, True, True, False, True]
    replayed = project.replay()
    assert (replayed.verdicts, replayed.stdout) == (["exact"], printed)
