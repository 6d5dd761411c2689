"""Which headers, query fields, arguments and variables hold a credential, going by their names."""

import re
from functools import lru_cache

# For arguments and fields, where a wrong guess would hide a decision: only names that cannot mean anything else.
KEY_ENDINGS = (
    *("api_key", "API_KEY", "apikey", "apiKey", "api-key", "secret_key", "private_key", "client_secret"),
    *("access_token", "accessToken", "refresh_token", "auth_token", "api_token", "--token", "--password"),
)
# Likewise for a dict of HTTP headers.
HEADER_ENDINGS = ("Authorization", "authorization", "Api-Key", "API-Key", "API-KEY", "Auth-Token", "Cookie")
_SCHEME = re.compile(r"(?:bearer|basic|token|bot|apikey|key) +(\S+)", re.IGNORECASE)
_CREDENTIAL = re.compile(r"key|token|secret|passw|auth|cookie|credential|signature|^sig$|^code$|session|^jwt$", re.I)
_NOT_CREDENTIAL = re.compile(r"idempotency|ratelimit|keyword|author(?!i)|(max|page|next)[-_]?tokens?", re.I)
_CREDENTIAL_VARIABLE = re.compile(
    r"(?:(?:^|_)(?:KEYS?|TOKEN|PASS|PAT|AUTH|AUTHORIZATION|CREDENTIALS?|COOKIE|DSN|KEY_ID|CONNECTION_STRING)|_PWD|APIKEY)"
    r"(?:_\d+|_PROD|_DEV|_TEST)?$|SECRET|PASSWORD|PASSWD|API_KEY|BEARER",
    re.IGNORECASE,
)
_NOT_THE_SECRET = re.compile(r"_(?:FILE|PATH|DIR|NAME|URL|ARN|ENABLED|LENGTH)$", re.IGNORECASE)


@lru_cache(maxsize=512)
def is_credential(name: str | bytes) -> bool:
    text = name if isinstance(name, str) else name.decode("latin-1")
    return bool(_CREDENTIAL.search(text)) and not _NOT_CREDENTIAL.search(text)


def secret_in_header(name: str, value: str) -> str:
    """Empty if there is none: an authorization without a scheme may be a payment's."""
    if not name.endswith("uthorization"):
        return value
    return found[1] if (found := _SCHEME.fullmatch(value.strip())) else ""


def is_credential_variable(name: str) -> bool:
    return (
        name.isascii()
        and name.isidentifier()
        and bool(_CREDENTIAL_VARIABLE.search(name))
        and not _NOT_THE_SECRET.search(name)
    )
