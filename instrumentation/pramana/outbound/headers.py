"""Which headers of a provider call are kept. The credentials among the others are remembered, to be masked."""

import re

from pramana.privacy.placeholders import secrets
from pramana_proto.credential_names import is_credential

_OF_REQUEST = {b"content-type", b"anthropic-beta", b"anthropic-version", b"openai-beta", b"user-agent"}
_OF_REPLY = re.compile(
    rb"content-type|(x-|apim-)?request-id|retry-after(-ms)?|x-should-retry|(x|anthropic)-ratelimit-.*"
    rb"|openai-(model|version|processing-ms|poll-after-ms)|x-amzn-(requestid|errortype|bedrock-.*)"
)
_MOST_NAMES = 512

Headers = list[tuple[bytes, bytes, bytes]]  # each name as it was given and in lower case, then the value
Kept = tuple[tuple[bytes, bytes], ...]


class _OfRequest(dict[bytes, str]):
    def __missing__(self, name: bytes) -> str:
        use = "keep" if name in _OF_REQUEST else "cookies" if name == b"cookie" else "secret" * is_credential(name)
        return self.setdefault(name, use) if len(self) < _MOST_NAMES else use


class _OfReply(dict[bytes, str]):
    def __missing__(self, name: bytes) -> str:
        kept = name.decode("latin-1") if _OF_REPLY.fullmatch(name) else ""
        return self.setdefault(name, kept) if len(self) < _MOST_NAMES else kept


_uses, _names = _OfRequest(), _OfReply()


def request_headers(headers: Headers) -> Kept:
    """Those on the allowlist, and the user agent."""
    kept: Kept = ()
    for _, name, value in headers:
        if not (use := _uses[name]):
            continue
        if use == "keep":
            kept += ((name, value),)
        elif use == "secret":
            secrets.add_credential(value.strip().rpartition(b" ")[2])
        else:
            for cookie in value.split(b";"):
                secrets.add_credential(cookie.partition(b"=")[2].strip())
    return kept


def reply_headers(headers: Headers) -> dict[str, str]:
    return {kept: value.decode("latin-1") for _, name, value in headers if (kept := _names[name])}
