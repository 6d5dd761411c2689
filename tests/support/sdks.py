"""Replies as the providers' own SDKs read them."""

import json

import anthropic
import httpx2
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages"]


def by_the_sdk(exchange):
    """Text, the agent's tool calls and output tokens, as the SDK's own parser or accumulator has them."""
    headers = {"content-type": exchange["content_type"]}
    reply = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, content=exchange["response"]))
    stream = "stream" in exchange["content_type"]
    with httpx2.Client(transport=reply) as http:
        if exchange["path"] == PATHS[2]:
            create = anthropic.Anthropic(api_key="k", http_client=http).beta.messages
            if stream:
                with create.stream(model="m", max_tokens=1, messages=[]) as events:
                    final = events.get_final_message()
            else:
                final = create.create(model="m", max_tokens=1, messages=[])
            text = "".join(block.text for block in final.content if block.type == "text")
            return (text, [(b.name, b.input) for b in final.content if b.type == "tool_use"]), final.usage.output_tokens
        client = openai.OpenAI(api_key="k", http_client=http)
        if exchange["path"] == PATHS[1]:
            if stream:
                with client.responses.stream(model="m", input="") as events:
                    final = events.get_final_response()
            else:
                final = client.responses.create(model="m", input="")
            calls = [(item.name, json.loads(item.arguments)) for item in final.output if item.type == "function_call"]
            return (final.output_text, calls), final.usage.output_tokens if final.usage else 0
        final = client.chat.completions.create(model="m", messages=[], stream=stream)
        if stream:
            state, chunks = ChatCompletionStreamState(), list(final)
            for chunk in chunks:
                state.handle_chunk(chunk)
            final = state.current_completion_snapshot
            # The accumulator forgets the usage when another chunk follows it.
            final.usage = next((chunk.usage for chunk in chunks if chunk.usage), None)
        message = final.choices[0].message
        calls = [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or []]
        return (message.content or "", calls), final.usage.completion_tokens if final.usage else 0
