"""Keeps secrets out of payloads: each becomes a placeholder wherever it appears verbatim."""

import os
import re
import threading
from itertools import count

from pramana import context
from pramana.context import current
from pramana.privacy.remembered import Remembered
from pramana.privacy.spellings import SHORTEST_CREDENTIAL, Forms, encodings, present, spellings
from pramana.privacy.variables import Variables

CREDENTIAL = "[[credential]]"
_PLACEHOLDER = re.compile(rb"\[\[(?:secret|env)[-:][\w:.-]+\]\]|(?<![\w.])9000000000\d{8}(?!\w)")


class Placeholders:
    def __init__(self) -> None:
        self.labels = count(1)
        self.lock = threading.RLock()
        self.variables, self._remembered = Variables(), Remembered()

    def add_credential(self, value: str | bytes) -> bool:
        """A value that was used to authenticate. Returns whether it is long enough to be told from ordinary text."""
        if len(value) < SHORTEST_CREDENTIAL:
            return False
        if not (isinstance(value, bytes) and value in self.variables.forms):
            with self.lock:
                if value in self._remembered.secrets:
                    self._remembered.secrets.move_to_end(value)
                else:
                    text = value if isinstance(value, str) else value.decode("latin-1")
                    self._add(value, dict.fromkeys(spellings(text), CREDENTIAL.encode()))
        return True

    def add_token(self, label: int, token: str | bytes | int, width: int = 0) -> None:
        """A token that the application drew. It takes the place of any earlier one with this label."""
        if isinstance(token, int):
            # Digits, so that JSON stays valid where the token is a number.
            forms = dict.fromkeys((b"%d" % token, b"%0*d" % (width, token)), b"9000000000%08d" % (label % 10**8))
        else:
            forms = {}
            for how, text in [("", token)] if isinstance(token, str) else encodings(token):
                for spelling in spellings(text):
                    forms.setdefault(spelling, f"[[secret-{label}{how}]]".encode())
        self._add(label, forms)

    def mask(self, data: bytes) -> bytes:
        """The very same object if it holds no secret."""
        variables, remembered = self._current_variables(), self._remembered
        forms = variables.forms
        if (place := current.get()) and place.run.credentials:
            forms = place.run.credentials | forms
        found = present(forms, data)
        if remembered.secrets:
            with self.lock:
                found = remembered.found_in(data) | found
        if found:
            for form in sorted(found, key=len, reverse=True):
                data = data.replace(form, found[form])
        if remembered.numbers:
            with self.lock:
                data = remembered.mask_numbers(data)
        if variables.short and variables.masks_short:
            for short in variables.short.values():
                data = short.mask(data)
        return data

    def unmask(self, data: bytes) -> bytes:
        """Put this process's own secrets where a recording has placeholders."""
        if data.find(b"[[") < 0 and not self._remembered.numbers:
            return data
        named, drawn = self._current_variables().values, self._remembered.values
        return _PLACEHOLDER.sub(lambda found: named.get(found[0]) or drawn.get(found[0], found[0]), data)

    def name_variables(self, groups: list[str]) -> None:
        """Give variables that shared a value in a recording the one placeholder that they had there."""
        self.variables.aliases = {name: group.partition(",")[0] for group in groups for name in group.split(",")}
        self.variables.seen, self.variables.is_stale = {}, True

    def _current_variables(self) -> Variables:
        """Applications load `.env` files after start-up."""
        variables, environ = self.variables, os.environ
        if variables.is_stale or variables.watched is not environ:
            with self.lock:
                if (table := getattr(environ, "_data", environ)) != variables.seen:
                    variables.read(table)
                variables.is_stale = environ is not variables.watched or table != variables.seen
        return variables

    def _add(self, key: object, forms: Forms) -> None:
        with self.lock:
            self._remembered.add(key, forms, place.run if (place := current.get()) else context.process)


secrets = Placeholders()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=secrets.lock.acquire,
        after_in_parent=secrets.lock.release,
        after_in_child=secrets.lock._at_fork_reinit,  # type: ignore[attr-defined]
    )
