"""The forms in which a secret may stand in a payload."""

from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote

import orjson

SHORTEST_CREDENTIAL = 8  # a shorter one cannot be told from ordinary text by itself

Forms = dict[bytes, bytes]  # each with its placeholder


def spellings(text: str) -> list[bytes]:
    """As it stands in JSON, in JSON within JSON, bare, and in a URL."""
    bare = text.encode(errors="replace")
    once = orjson.dumps(bare.decode())[1:-1]
    return list(dict.fromkeys((once, orjson.dumps(once.decode())[1:-1], bare, quote(bare, safe="").encode())))


def present(forms: Forms, data: bytes) -> Forms:
    found = {}
    for form in forms:
        if data.rfind(form) >= 0:  # the quickest search: `in` first tries to read the form as an integer
            found[form] = forms[form]
    return found


def encodings(token: bytes) -> list[tuple[str, str]]:
    """How drawn bytes become text, each with what its placeholder says of that."""
    return [
        (":hex", token.hex()),
        (":HEX", token.hex().upper()),
        (":base64", urlsafe_b64encode(token).rstrip(b"=").decode()),
        (":base64", b64encode(token).rstrip(b"=").decode()),
        (":bytes", token.decode("latin-1")),
    ]
