"""The secrets in the environment: variables that are named like credentials, and passwords in URLs."""

import os
import re
from typing import Any
from urllib.parse import unquote

from pramana.privacy.spellings import SHORTEST_CREDENTIAL, Forms, spellings
from pramana_proto.credential_names import is_credential_variable

_URL_PASSWORD = re.compile(r"^[\w+.-]+://[^:/@\s]*:([^@\s]+)@")
_SETTING = re.compile(r".{,2}|true|false|yes|off|none|null", re.IGNORECASE)  # as in USE_AUTH=true
_PASSWORD_NAME = re.compile(r"PASS|PWD|SECRET", re.IGNORECASE)
_NO_WORD = re.compile(r"(?=.*[A-Za-z])(?=.*[^A-Za-z]).{5,}")
# What shows the word after it to be a credential. A quoted name needs a quoted value, so that JSON stays valid.
_LABEL = re.compile(
    rb"""(?:(?:pass(?:word|wd|phrase)?|pwd|secret(?:_key)?|token|api[-_]?key|bearer)"""
    rb"""(?:\\*["']\s*[:=,]\s*\\*["']|(?: is)?[\s:=]+(?:\\*["'])?)|://[^\s/:@"]*:)\Z""",
    re.IGNORECASE,
)


class Variables:
    def __init__(self) -> None:
        self.seen: dict[Any, Any] = {}  # the environment's raw table, as it last was
        self.watched: object = None  # the environment that sets `is_stale` when it changes; any other is compared
        self.is_stale = True
        self.credentials: tuple[str, ...] = ()  # see `Record.credentials`
        self.masks_short = True
        self.aliases: dict[str, str] = {}
        # A variable that has been removed since is still a secret. Each is replaced whole, for threads that read it.
        self.forms: Forms = {}
        self.short: dict[bytes, ShortSecret] = {}
        self.values: dict[bytes, bytes] = {}  # by placeholder

    def read(self, table: Any) -> None:
        seen, by_value, forms, short = dict(table), dict[str, list[str]](), Forms(), dict[bytes, ShortSecret]()
        for name, value in sorted(os.environ.copy().items()):
            label, secrets = self.aliases.get(name, name), []
            if password := _URL_PASSWORD.match(value):
                label, secrets = f"{name}:password", [password[1], unquote(password[1])]
            elif value and is_credential_variable(name):
                by_value.setdefault(value, []).append(name)
                secrets = [value.strip()]
            for secret in (secret for secret in secrets if not _SETTING.fullmatch(secret)):
                placeholder = b"[[env:%s]]" % re.sub(r"[^\w:.-]", "_", label, flags=re.ASCII).encode()
                self.values[placeholder] = spellings(secret)[0]
                if len(secret) >= SHORTEST_CREDENTIAL:
                    forms = dict.fromkeys(spellings(secret), placeholder) | forms
                else:
                    telling = bool(_PASSWORD_NAME.search(label) and _NO_WORD.fullmatch(secret))
                    short = {form: ShortSecret(form, placeholder, telling) for form in spellings(secret)} | short
        self.forms, self.short = self.forms | forms, self.short | short
        groups = tuple(sorted({*self.credentials, *map(",".join, by_value.values())}))
        self.credentials = self.credentials if groups == self.credentials else groups
        self.seen = seen


class ShortSecret:
    """Masked as a whole word where it is labelled a credential, or anywhere if it is too `telling` to be prose."""

    def __init__(self, form: bytes, placeholder: bytes, telling: bool) -> None:
        self._placeholder, self._telling = placeholder, telling
        # The form comes first, which lets the search skip ahead.
        self._word = re.compile(rb"%s(?!\w)(?:(?<![\w\\]%s)|(?<=\\[nrt]%s))" % ((re.escape(form),) * 3))

    def mask(self, data: bytes) -> bytes:
        def masked(word: re.Match[bytes]) -> bytes:
            is_secret = self._telling or _LABEL.search(data, max(word.start() - 100, 0), word.start())
            return self._placeholder if is_secret else word[0]

        return clean if (clean := self._word.sub(masked, data)) != data else data
