"""Where the control may send a recorded request. A trace is untrusted, so its URL alone never gets a credential."""

import os
import urllib.error
import urllib.request
from functools import partial
from urllib.parse import urlsplit

from msgspec.structs import replace

from pramana_proto.foreign_json import parsed
from pramana_proto.http import Reply, Request
from pramana_proto.neutral import read_prompt, wire
from pramana_proto.values import to_tree
from pramana_replayer.compare.live.effects import Effect

_TIMEOUT = 600
# The variables by which the user names a provider's host and key, its usual host, and how it takes the key.
_OPENAI = "OPENAI_BASE_URL", "OPENAI_API_KEY", "https://api.openai.com", "authorization", "Bearer {}"
_ANTHROPIC = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "https://api.anthropic.com", "x-api-key", "{}"
_PROVIDERS = {"chat": _OPENAI, "responses": _OPENAI, "anthropic": _ANTHROPIC}


def unpooled(request: Request) -> bytes:
    """A connection that stayed open would be a way out of the sandbox for whatever else shares the client."""
    return replace(request, headers=request.headers | {"connection": "close"}).pack()


def way_to_send(recorded: Request, live: Request) -> Effect | str:
    """How to send the recorded request, or why it cannot be sent."""
    prompt, live_prompt = read_prompt(recorded), read_prompt(live)
    if prompt is None or recorded.method != "POST":
        return "the recorded request is in a protocol that cannot be read"
    if prompt.outside:
        return f"the recorded request uses {prompt.outside[0]}, and a control never acts outside"
    stored = wire.mapping(wire.mapping(parsed(recorded.body)).get("prompt"))
    if stored and not stored.get("version"):
        return "the recorded request names a stored prompt without its version, and that may be what has changed"
    provider, origin = _PROVIDERS.get(prompt.api), _origin(recorded.url)
    same_host = origin == _origin(live.url)
    if same_host and live_prompt and provider == _PROVIDERS.get(live_prompt.api):
        return unpooled(recorded)
    if provider:
        url_name, key_name, usual, header, form = provider
        if (key := os.environ.get(key_name, "").strip()) and origin == _origin(os.environ.get(url_name) or usual):
            return partial(_send, recorded, header, form.format(key))
    if same_host:
        return unpooled(recorded)
    advice = f": set {provider[0]} and {provider[1]} for it" if provider else ""
    return f"the recorded request went to {origin}, which the live code does not name{advice}"


def _origin(url: str) -> str:
    scheme, place = urlsplit(url.strip().lower())[:2]
    return f"{scheme}://{place.removesuffix(':443' if scheme == 'https' else ':80')}"


def _send(recorded: Request, header: str, credential: str) -> bytes:
    request = urllib.request.Request(recorded.url, recorded.body, recorded.headers)
    request.add_unredirected_header(header, credential)
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT) as reply:
            return Reply(reply.status, {"content-type": reply.headers.get("content-type", "")}, reply.read()).pack()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return Reply(refusal.code, {}, refusal.read()).pack()
    except Exception as error:
        return Reply(0, error=to_tree(ConnectionError(type(error).__name__))).pack()
