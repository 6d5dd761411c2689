"""Takes the credentials off a request and its response, and remembers them for that request's run alone.

A client chooses its own cookies, so if they were masked in every run, any client could blank a word in all traces.
"""

import os
import re
from base64 import b64decode
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote_plus

import orjson

from pramana.privacy.placeholders import CREDENTIAL, secrets
from pramana.privacy.spellings import SHORTEST_CREDENTIAL, in_json, spellings
from pramana_proto.credential_names import is_credential

_REQUEST_HEADERS = re.compile(
    r"host|origin|user-agent|accept(-\w+)?|content-(type|length|encoding|language)|transfer-encoding|connection|expect"
    r"|cache-control|pragma|priority|range|if-[\w-]+|te|dnt|via|date|upgrade-insecure-requests|sec-(fetch|ch)-[\w-]+"
    r"|traceparent|tracestate|forwarded|x-forwarded-(for|host|port|proto|prefix)|x-real-ip|x-requested-with"
    r"|(x-)?idempotency-key|x-stainless-[\w-]+|x-(tenant|user|org|organization|customer|account|workspace|project)"
    r"|.+-(id|version|locale|language|region|timezone)"
)
_RESPONSE_HEADERS = ("content-type", "content-disposition", "content-encoding")
_VARIABLE = re.compile(rb"\[\[env:[^\]]+\]\]")
_SCHEME = re.compile(r"(\w+ +)?(.*)", re.DOTALL)
_QUERY_FIELD = re.compile(r"(^|[?#&])([^=?#&]+)=([^#&]*)")
_PASSWORD = rb"(?P<name>[\w.-]{0,40}passw(?:or)?d(?:[_-]?(?:\d|confirm(?:ation)?))?)"
_PASSWORD_FIELDS: dict[str, tuple[bytes, Callable[[bytes], str]]] = {  # by content type, with how a value is spelled
    "multipart": (rb'name="%s"\r\n\r\n(?P<value>[^\r]+)', bytes.decode),
    "urlencoded": (rb"(?:^|&)%s=(?P<value>[^&]+)", lambda value: unquote_plus(value.decode())),
    "": (rb'"%s"\s*:\s*"(?P<value>(?:[^"\\]|\\.)++)"', lambda value: orjson.loads(b'"%s"' % value)),
}

Headers = Iterable[tuple[str, str]]


def names_to_keep() -> list[str]:
    return os.environ.get("PRAMANA_KEEP", "").lower().replace(",", " ").split()


class Credentials:
    def __init__(self, keep: list[str]) -> None:
        self.keep = keep  # headers, cookies and query fields that the user says are no credentials
        self.forms: dict[bytes, bytes] = {}  # how they may appear in a payload, and what to put there

    def request_headers(self, headers: Headers) -> dict[str, str]:
        """Every name is kept, and the values of those on the allowlist."""
        kept: dict[str, str] = {}
        for name, value in headers:
            if not (name in self.keep or _is_allowed(name)):
                value = self._header(name, value)
            kept[name] = f"{kept[name]}{'; ' if name == 'cookie' else ', '}{value}" if name in kept else value
        return kept

    def response_headers(self, headers: Headers) -> dict[str, str]:
        kept = {}
        for name, value in headers:
            name = name.lower()
            if name == "set-cookie":
                self._cookies(value.partition(";")[0])  # in case the body repeats it
            elif name == "location":
                kept[name] = self.query(value)
            elif name in _RESPONSE_HEADERS or name in self.keep:
                kept[name] = value
            elif is_credential(name):
                self._header(name, value)
        return kept

    def query(self, query: str) -> str:
        def field(found: re.Match[str]) -> str:
            name, value = unquote_plus(found[2]).lower(), found[3]
            if name in self.keep or not is_credential(name):
                return found[0]
            self._hide(unquote_plus(value), certain=True)
            return f"{found[1]}{found[2]}={self._hide(value, certain=True)}"

        return _QUERY_FIELD.sub(field, query)

    def body(self, body: bytes, content_type: str) -> bytes:
        """Without the values of a form's or a JSON body's password fields."""
        if body.rfind(b"assw") < 0 and body.rfind(b"ASSW") < 0:
            return body
        is_json = body.lstrip()[:1] in (b"{", b"[")  # curl sends it as a form unless it is told otherwise
        pattern, decode = next(
            way for kind, way in _PASSWORD_FIELDS.items() if kind in ("" if is_json else content_type.lower())
        )

        def field(found: re.Match[bytes]) -> bytes:
            if found["name"].decode().lower() in self.keep:
                return found[0]
            with suppress(ValueError):
                self._hide(decode(found["value"]), certain=True)
            start, end = found.span("value")
            return body[found.start() : start] + CREDENTIAL.encode() + body[end : found.end()]

        return re.sub(pattern % _PASSWORD, field, body, flags=re.I)

    def _header(self, name: str, value: str) -> str:
        if name == "cookie":
            clean = self._cookies(value)
        elif name.endswith("authorization"):
            scheme, token = _SCHEME.fullmatch(value.strip()).groups("")  # type: ignore[union-attr]
            clean = scheme + self._hide(token, certain=True)
            if scheme.lower().strip() == "basic":
                return scheme + self._basic(token)
        else:
            return self._hide(value, certain=is_credential(name))
        if clean != value and len(value) >= SHORTEST_CREDENTIAL:
            self.forms[in_json(value)] = in_json(clean)  # which also covers the short values in it
        return clean

    def _basic(self, token: str) -> str:
        """As `user:password`, which a replay encodes again. With no password, the user name is the key."""
        with suppress(ValueError):
            user, password = b64decode(token, validate=True).decode().split(":", 1)
            return f"{user}:{self._hide(password, certain=True)}" if password else f"{self._hide(user, certain=True)}:"
        return CREDENTIAL

    def _cookies(self, header: str) -> str:
        def cookie(text: str) -> str:
            name, equals, value = text.partition("=") if "=" in text else ("", "", text)
            if name.strip().lower() in self.keep:
                return text
            return name + equals + self._hide(value.strip().strip('"'), certain=is_credential(name))

        return ";".join(map(cookie, header.split(";")))

    def _hide(self, value: str, *, certain: bool) -> str:
        """One that is too short to tell from ordinary text is masked only as a whole string, and only if `certain`."""
        if not value or _is_variable(value):
            return value
        if len(value) >= SHORTEST_CREDENTIAL:
            for form in spellings(value):
                self.forms[form] = CREDENTIAL.encode()
        elif certain:
            self.forms[b':"%s"' % in_json(value)] = b':"%s"' % CREDENTIAL.encode()
        return CREDENTIAL


@lru_cache(maxsize=512)
def _is_allowed(name: str) -> bool:
    return bool(_REQUEST_HEADERS.fullmatch(name)) and not is_credential(name)


def _is_variable(value: str) -> bool:
    """A key that is also in the environment gets that variable's placeholder, so a replay's check of it passes."""
    return bool(_VARIABLE.fullmatch(secrets.mask(value.encode(errors="replace"))))
