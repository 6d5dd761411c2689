"""Tells model calls from a provider's other calls and from other traffic, and takes the credentials off a URL."""

import re
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from msgspec import Struct

from pramana.call_site import printable
from pramana.outbound.headers import Kept
from pramana_proto.credential_names import is_credential
from pramana_proto.http import Request, model_in_path

BOUNDARY = b"pramana-boundary"  # a multipart body's own is random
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
_CLOUDS = {"Azure": "azure.ai.openai", "Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}
_SDKS = re.compile(r"(?:Async)?(Azure)?(OpenAI|Anthropic)(Bedrock|Vertex)?")
_ID_IN_PATH = re.compile(r"/[^/]*(?:\d[^/]{5}|[^/]{5}\d|[-_][^/]{12})[^/]*")


class Target(Struct, frozen=True):
    """All that a request's method, URL and headers say."""

    url: str  # without credentials
    host: str
    credentials: tuple[str, ...]
    head: bytes  # of its payload
    boundary: bytes  # of a multipart body
    operation: str  # empty unless it looks like inference
    needs_model: bool  # it is inference only if it names one
    model: str  # if the path names it
    provider: str
    tool: str  # its name if it is not inference; empty unless the host or the client is a provider's
    read_only: bool


@lru_cache(maxsize=512)
def target_of(method: str, url: object, kept: Kept) -> Target:
    parts, headers = urlsplit(str(url)), {name.decode(): value.decode("latin-1") for _, name, value in kept}
    host, path, query = parts.hostname or "", parts.path, parse_qsl(parts.query, keep_blank_values=True)
    credentials = unquote(parts.password or ""), *(value for name, value in query if is_credential(name))
    fields = urlencode([(name, value) for name, value in query if not is_credential(name)])
    clean = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=fields, fragment="").geturl()
    if boundary := headers.get("content-type", "").partition("boundary=")[2]:
        headers["content-type"] = headers["content-type"].replace(boundary, BOUNDARY.decode())
    operation = next((name for end, name in _OPERATIONS.items() if path.rstrip("/").endswith(end)), "")
    provider = _provider(host, path, headers.pop("user-agent", ""))
    return Target(
        url=clean,
        host=host,
        credentials=tuple(filter(None, credentials)),
        head=Request(method, clean, headers, b"").pack(),
        boundary=boundary.encode("latin-1"),
        operation=operation if method == "POST" else "",
        needs_model=operation == "messages" or not (provider or path.endswith("/chat/completions")),
        model=printable(model_in_path(path)),
        provider=provider or ("anthropic" if operation == "messages" else "openai"),
        tool=f"{method} {_ID_IN_PATH.sub('/*', path)}" if provider else "",
        read_only=method == "GET",
    )


def _provider(host: str, path: str, user_agent: str) -> str:
    if path.endswith("/traces/ingest"):  # the OpenAI Agents SDK's telemetry, which is no decision
        return ""
    if sdk := _SDKS.match(user_agent):
        return _CLOUDS.get(sdk[1] or sdk[3], sdk[2].lower())
    return next((name for end, name in _HOSTS.items() if f".{host}".endswith((f".{end}", f"-{end}"))), "")
