"""The forms in which a secret may stand in a payload."""

import json
import re
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import orjson

SHORTEST_CREDENTIAL = 8  # a shorter one cannot be told from ordinary text by itself
_PLAIN = re.compile(r"[\w.~-]+", re.ASCII)  # spelled the same everywhere

Forms = dict[bytes, bytes]  # each with its placeholder


def spellings(text: str) -> list[bytes]:
    """As it stands in JSON, in JSON within JSON, bare, and in a URL."""
    bare = text.encode(errors="replace")
    if _PLAIN.fullmatch(text):
        return [bare]
    once, in_ascii = in_json(text), json.dumps(text)[1:-1]
    in_urls = (quoted.encode() for quoted in (quote(bare, safe=""), quote(bare), quote_plus(bare)))
    return list(dict.fromkeys((once, in_json(once.decode()), in_ascii.encode(), in_json(in_ascii), bare, *in_urls)))


def in_json(text: str) -> bytes:
    return orjson.dumps(text.encode(errors="replace").decode())[1:-1]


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
