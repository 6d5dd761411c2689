"""Keeps secrets out of payloads: each becomes a placeholder wherever it appears verbatim."""

import os
import re
import threading
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable
from itertools import count
from typing import Any
from urllib.parse import quote, unquote

import orjson

from pramana.context import current
from pramana_proto.credential_names import KEY_ENDINGS, is_credential_variable

SHORTEST_CREDENTIAL = 8
MOST_SECRETS = 4096  # drawn tokens and header values that are remembered; the oldest go first
_URL_PASSWORD = re.compile(r"^[\w+.-]+://[^:/@\s]*:([^@\s]+)@")
_PLACEHOLDER = re.compile(rb"\[\[(?:secret|env)[-:][\w:.-]+\]\]|(?<![\w.])9000000000\d{8}(?!\w)")
_FEW = 24  # up to this many long forms, searching for each is quicker than the index
_GRAM = 8


class Placeholders:
    def __init__(self) -> None:
        self.credentials: list[str] = []  # see `Record.credentials`
        self.labels = count(1)
        self.lock = threading.RLock()
        self._environment: dict[Any, Any] = {}
        self._aliases: dict[str, str] = {}
        self._of_variables: dict[bytes, bytes] = {}
        self._long: dict[bytes, bytes] = {}
        self._short: dict[bytes, bytes] = {}
        self._numbers: dict[bytes, bytes] = {}
        self._grams: dict[int, list[bytes]] = {}
        self._forms: dict[object, list[bytes]] = {}  # of each secret, oldest first
        self._values: dict[bytes, bytes] = {}  # by placeholder

    def add_credential(self, value: str | bytes) -> bool:
        """A value that was used to authenticate. Returns whether it is long enough to be told from ordinary text."""
        if len(value) < SHORTEST_CREDENTIAL:
            return False
        if value not in self._forms and not (isinstance(value, bytes) and value in self._of_variables):
            text = value if isinstance(value, str) else value.decode("latin-1")
            self._add(value, dict.fromkeys(spellings(text), b"[[credential]]"))
        return True

    def add_named(self, pairs: Iterable[tuple[str, Any]]) -> None:
        """Keys that are passed by name, and so are recorded before a request can show them to be credentials."""
        for name, value in pairs:
            if type(value) is str and name.endswith(KEY_ENDINGS):
                self.add_credential(value)

    def add_token(self, label: int, token: str | bytes | int, width: int = 0) -> None:
        """A token that the application drew. It takes the place of any earlier one with this label."""
        if isinstance(token, int):
            # Digits, so that JSON stays valid where the token is a number.
            forms = dict.fromkeys((b"%d" % token, b"%0*d" % (width, token)), b"9000000000%08d" % (label % 10**8))
        else:
            texts = [("", token)] if isinstance(token, str) else _encodings(token)
            forms = {}
            for how, text in texts:
                for spelling in spellings(text):
                    forms.setdefault(spelling, f"[[secret-{label}{how}]]".encode())
        self._add(label, forms)

    def mask(self, data: bytes) -> bytes:
        self._look_at_environment()
        found, numbers = _found(self._of_variables, data), None
        if (place := current.get()) and place.run.credentials:
            found += _found(place.run.credentials.copy(), data)
        if self._forms:
            with self.lock:
                found += _found(self._suspects(data), data) + _found(self._short, data)
                numbers = _found(self._numbers, data)
        if found:
            for form, placeholder in sorted(found, key=lambda pair: -len(pair[0])):
                data = data.replace(form, placeholder)
        for form, placeholder in numbers or ():
            data = re.sub(rb"(?:(?<![\w.-])|(?<=\\[nt])|(?<=[A-Za-z]-))%s(?!\w|\.\d)" % form, placeholder, data)
        return data

    def unmask(self, data: bytes) -> bytes:
        """Put this process's own secrets where a recording has placeholders."""
        self._look_at_environment()
        if b"[[" not in data and not self._numbers:
            return data
        return _PLACEHOLDER.sub(lambda found: self._values.get(found[0], found[0]), data)

    def name_variables(self, groups: list[str]) -> None:
        """Give variables that shared a value in a recording the one placeholder that they had there."""
        self._aliases = {name: group.partition(",")[0] for group in groups for name in group.split(",")}
        self._environment = {}

    def _look_at_environment(self) -> None:
        """Applications load `.env` files after start-up. Comparing the raw table takes a microsecond."""
        table = getattr(os.environ, "_data", os.environ)
        if table == self._environment:
            return
        with self.lock:
            seen, by_value, forms = dict(table), dict[str, list[str]](), dict[bytes, bytes]()
            for name, value in sorted(os.environ.copy().items()):
                label, secrets = self._aliases.get(name, name), []
                if password := _URL_PASSWORD.match(value):
                    label, secrets = f"{name}:password", [password[1], unquote(password[1])]
                elif value and is_credential_variable(name):
                    by_value.setdefault(value, []).append(name)
                    secrets = [value.strip()]
                for secret in secrets:
                    if len(secret) >= SHORTEST_CREDENTIAL:
                        placeholder = b"[[env:%s]]" % re.sub(r"[^\w:.-]", "_", label, flags=re.ASCII).encode()
                        self._values[placeholder] = spellings(secret)[0]
                        forms = dict.fromkeys(spellings(secret), placeholder) | forms
            # A variable that has been removed since is still a secret.
            self._of_variables = self._of_variables | forms
            groups = sorted({*self.credentials, *map(",".join, by_value.values())})
            self.credentials = self.credentials if groups == self.credentials else groups
            self._environment = seen

    def _suspects(self, data: bytes) -> dict[bytes, bytes]:
        if len(self._long) <= _FEW:
            return self._long
        # A form of 15 bytes or more covers one aligned word of the data, wherever it lies.
        words = memoryview(data)[: len(data) // _GRAM * _GRAM].cast("Q")
        return {form: self._long[form] for gram in self._grams.keys() & words for form in self._grams[gram]}

    def _add(self, key: object, forms: dict[bytes, bytes]) -> None:
        with self.lock:
            self._remove(key)
            if len(self._forms) >= MOST_SECRETS:
                self._remove(next(iter(self._forms)))
            self._forms[key] = [form for form in forms if form not in self._table(form, forms[form])]
            for form in reversed(self._forms[key]):
                self._table(form, forms[form])[form] = forms[form]
                self._values[forms[form]] = form
                for gram in _grams(form) if form in self._long else ():
                    self._grams.setdefault(gram, []).append(form)

    def _remove(self, key: object) -> None:
        for form in self._forms.pop(key, ()):
            for gram in _grams(form) if form in self._long else ():
                self._grams[gram].remove(form)
                if not self._grams[gram]:
                    del self._grams[gram]
            for table in (self._long, self._short, self._numbers):
                self._values.pop(table.pop(form, b""), None)

    def _table(self, form: bytes, placeholder: bytes) -> dict[bytes, bytes]:
        return self._numbers if placeholder.isdigit() else self._long if len(form) >= 2 * _GRAM - 1 else self._short


def _found(placeholders: dict[bytes, bytes], data: bytes) -> list[tuple[bytes, bytes]]:
    # Not `in`, which first tries to read the form as an integer and costs three times as much on a small payload.
    return [(form, placeholders[form]) for form in placeholders if data.find(form) >= 0]


def _grams(form: bytes) -> set[int]:
    return {memoryview(form[at : at + _GRAM]).cast("Q")[0] for at in range(_GRAM)}


def spellings(text: str) -> list[bytes]:
    """As it stands in JSON, in JSON within JSON, bare, and in a URL."""
    bare = text.encode(errors="replace")
    once = orjson.dumps(bare.decode())[1:-1]
    return list(dict.fromkeys((once, orjson.dumps(once.decode())[1:-1], bare, quote(bare, safe="").encode())))


def _encodings(token: bytes) -> list[tuple[str, str]]:
    return [
        (":hex", token.hex()),
        (":HEX", token.hex().upper()),
        (":base64", urlsafe_b64encode(token).rstrip(b"=").decode()),
        (":base64", b64encode(token).rstrip(b"=").decode()),
        (":bytes", token.decode("latin-1")),
    ]


secrets = Placeholders()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=secrets.lock.acquire,
        after_in_parent=secrets.lock.release,
        after_in_child=secrets.lock._at_fork_reinit,  # type: ignore[attr-defined]
    )
