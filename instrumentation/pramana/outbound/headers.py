"""Which headers of a provider call are kept. The credentials among the others are remembered, to be masked."""

import re
from functools import lru_cache
from operator import itemgetter

from pramana.privacy.placeholders import secrets
from pramana_proto.credential_names import is_credential

_OF_REQUEST = {b"content-type", b"anthropic-beta", b"anthropic-version", b"openai-beta", b"user-agent"}
_OF_REPLY = re.compile(
    rb"content-type|(x-|apim-)?request-id|retry-after(-ms)?|x-should-retry|(x|anthropic)-ratelimit-.*"
    rb"|openai-(model|version|processing-ms|poll-after-ms)|x-amzn-(requestid|errortype|bedrock-.*)"
)
_lower_name = itemgetter(1)

Headers = list[tuple[bytes, bytes, bytes]]  # each name as it was given and in lower case, then the value
Kept = tuple[tuple[bytes, bytes, bytes], ...]


def request_headers(headers: Headers) -> Kept:
    """Those on the allowlist, and the user agent."""
    kept, credentials = _request_places(*map(_lower_name, headers))
    for place in credentials:
        _, name, value = headers[place]
        if name == b"cookie":
            for cookie in value.split(b";"):
                secrets.add_credential(cookie.partition(b"=")[2].strip())
        else:
            secrets.add_credential(value.strip().rpartition(b" ")[2])
    return tuple(map(headers.__getitem__, kept))


def reply_headers(headers: Headers) -> dict[str, str]:
    return {name: headers[place][2].decode("latin-1") for name, place in _reply_places(*map(_lower_name, headers))}


@lru_cache(maxsize=64)
def _request_places(*names: bytes) -> tuple[list[int], list[int]]:
    """A client sends the same names each time, so they are sorted out once."""
    kept = [place for place, name in enumerate(names) if name in _OF_REQUEST]
    return kept, [place for place, name in enumerate(names) if is_credential(name)]


@lru_cache(maxsize=64)
def _reply_places(*names: bytes) -> list[tuple[str, int]]:
    return [(name.decode("latin-1"), place) for place, name in enumerate(names) if _OF_REPLY.fullmatch(name)]
