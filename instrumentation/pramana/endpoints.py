"""Tells model calls from other HTTP traffic, and takes the credentials off both."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import orjson

from pramana.call_site import printable
from pramana.placeholders import secrets
from pramana_proto.credential_names import is_credential

# How an inference endpoint's path ends, and the name of its operation.
_OPERATIONS = {
    "/chat/completions": "chat",
    "/api/chat": "chat",
    "/v2/chat": "chat",
    "/completions": "completions",
    "/api/generate": "completions",
    "/responses": "responses",
    "/responses/compact": "compact",
    "/messages": "messages",
    "/invoke": "messages",
    "/invoke-with-response-stream": "messages",
    ":rawPredict": "messages",
    ":streamRawPredict": "messages",
    "/converse": "converse",
    "/converse-stream": "converse",
    ":generateContent": "generate_content",
    ":streamGenerateContent": "generate_content",
    "/embeddings": "embeddings",
    "/embed": "embeddings",
    ":embedContent": "embeddings",
    ":batchEmbedContents": "embeddings",
    "/rerank": "rerank",
    "/moderations": "moderations",
    **{f"/audio/{name}": name for name in ("speech", "transcriptions", "translations")},
    **{f"/images/{name}": "images" for name in ("generations", "edits", "variations")},
}
_HOSTS = {
    "openai.com": "openai",
    "anthropic.com": "anthropic",
    "openai.azure.com": "azure.ai.openai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
}
_SDKS = re.compile(r"(?:Async)?(Azure)?(OpenAI|Anthropic)(Bedrock|Vertex)?")
_MODEL_IN_PATH = re.compile(r"/(?:deployments|models?)/([^/]+?)(?:/|:[a-z]+[A-Z]\w+$)")
_MODEL_IN_JSON = re.compile(rb'"model"\s*:\s*"([^"\\]{1,200})"')
_MODEL_IN_FORM = re.compile(rb'name="model"\r\n\r\n([^\r]{1,200})')
_TOKENS = re.compile(rb'"(prompt|input|completion|output)_tokens":\s*(\d{1,15})')
_REQUEST_HEADERS = {b"content-type", b"anthropic-beta", b"anthropic-version", b"openai-beta"}
_REPLY_HEADERS = re.compile(
    rb"content-type|(x-|apim-)?request-id|retry-after(-ms)?|x-should-retry|(x|anthropic)-ratelimit-.*"
    rb"|openai-(model|version|processing-ms|poll-after-ms)|x-amzn-(requestid|errortype|bedrock-.*)"
)

RawHeaders = list[tuple[bytes, bytes]]


class Endpoint(NamedTuple):
    url: str  # without credentials
    host: str
    path: str
    operation: str  # empty unless the path looks like inference
    model: str  # if the path names it
    provider: str  # empty unless the host or the client is known


@lru_cache(maxsize=512)
def endpoint(url: str, user_agent: bytes) -> Endpoint:
    parts = urlsplit(url)
    host, query = parts.hostname or "", parse_qsl(parts.query, keep_blank_values=True)
    for secret in (parts.password, *(value for name, value in query if is_credential(name))):
        secrets.add_credential(secret or "")
    kept = urlencode([(name, value) for name, value in query if not is_credential(name)])
    clean = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=kept, fragment="").geturl()
    operation = next((name for end, name in _OPERATIONS.items() if parts.path.rstrip("/").endswith(end)), "")
    model = _MODEL_IN_PATH.search(parts.path)
    provider = next((name for end, name in _HOSTS.items() if f".{host}".endswith((f".{end}", f"-{end}"))), "")
    if sdk := _SDKS.match(user_agent.decode("latin-1")):
        cloud = {"Azure": "azure.ai.openai", "Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}
        provider = cloud.get(sdk[1] or sdk[3], sdk[2].lower())
    if parts.path.endswith("/traces/ingest"):  # the OpenAI Agents SDK's telemetry, which is no decision
        provider = ""
    return Endpoint(clean, host, parts.path, operation, printable(unquote(model[1])) if model else "", provider)


def request_headers(raw: RawHeaders) -> tuple[dict[str, str], bytes]:
    """Those on the allowlist, and the user agent. Credentials are remembered, in case a reply repeats one."""
    kept, user_agent = {}, b""
    for name, value in raw:
        if not (name := _request_header(name)):
            continue
        if name in _REQUEST_HEADERS:
            kept[name.decode()] = value.decode("latin-1")
        elif name == b"user-agent":
            user_agent = value
        elif name == b"cookie":
            for cookie in value.split(b";"):
                secrets.add_credential(cookie.partition(b"=")[2].strip())
        else:
            secrets.add_credential(value.strip().rpartition(b" ")[2])
    return kept, user_agent


@lru_cache(maxsize=512)
def _request_header(name: bytes) -> bytes:
    """In lower case, or empty if it is of no interest."""
    name = name.lower()
    return name if name in _REQUEST_HEADERS or name in (b"user-agent", b"cookie") or is_credential(name) else b""


def reply_headers(raw: RawHeaders) -> dict[str, str]:
    return {kept: value.decode("latin-1") for name, value in raw if (kept := _kept_reply_header(name))}


@lru_cache(maxsize=512)
def _kept_reply_header(name: bytes) -> str:
    return name.lower().decode() if _REPLY_HEADERS.fullmatch(name.lower()) else ""


def model_in(body: bytes) -> str:
    """The top-level `model`. A long conversation is parsed only if the word is in it twice."""
    at = body.rfind(b'"model"')  # twice as quick as `find`
    found = _MODEL_IN_JSON.match(body, at) if at >= 0 else None
    if at >= 0 and body.startswith(b"--"):
        found = _MODEL_IN_FORM.search(body)
    elif at >= 0 and (found is None or body.rfind(b'"model"', 0, at) >= 0):
        with suppress(ValueError, AttributeError):
            return printable(str(orjson.loads(body).get("model") or "")[:200])
    return printable(found[1].decode(errors="replace")) if found else ""


def usage_in(body: bytes) -> dict[str, int]:
    """Token counts for the end record. They stand at the end of a reply, or at both ends of a stream."""
    usage: dict[str, int] = {}
    for at in {body.find(b'"usage"'), body.rfind(b'"usage"')} - {-1}:
        for side, count in _TOKENS.findall(body, at, at + 1000):
            field = "input_tokens" if side in (b"prompt", b"input") else "output_tokens"
            usage[field] = max(usage.get(field, 0), int(count))
    return usage
