"""The secrets that a process has drawn or sent, and a quick search for them. The caller keeps threads apart."""

import re
from array import array
from collections import OrderedDict
from operator import itemgetter
from typing import NamedTuple
from weakref import ref

from pramana.context import Run
from pramana.privacy.spellings import Forms, present

MOST_SECRETS = 4096  # past this, those that have gone unseen the longest are forgotten
KEPT_BY_A_RUN = 1024  # but not the first of a run that is still going, such as the keys that a process starts with
_FEW = 24  # up to this many long forms, searching for each is quicker than the index
_GRAM = 8
_windows = itemgetter(*(slice(at, at + _GRAM) for at in range(_GRAM)))
_NUMBER = rb"(?:(?<![\w.-])|(?<=\\[nt])|(?<=[A-Za-z]-))%s(?!\w|\.\d)"


class _Secret(NamedTuple):
    forms: list[bytes]
    keeper: "ref[Run] | None"


class Remembered:
    def __init__(self) -> None:
        self.secrets: OrderedDict[object, _Secret] = OrderedDict()  # the least recently seen first
        self.values: dict[bytes, bytes] = {}  # by placeholder
        self.numbers: Forms = {}
        self._long: Forms = {}
        self._short: Forms = {}
        self._keys: dict[bytes, object] = {}  # by form
        self._grams: dict[int, list[bytes]] = {}

    def add(self, key: object, forms: Forms, run: Run | None) -> None:
        """It takes the place of any secret with this key."""
        keeper = self._remove(key).keeper if key in self.secrets else None
        if run and not keeper and run.secrets_kept < KEPT_BY_A_RUN:
            run.secrets_kept, keeper = run.secrets_kept + 1, ref(run)
        self._make_room()
        new = [form for form in forms if form not in self._keys]
        self.secrets[key] = _Secret(new, keeper)
        for form in reversed(new):
            table = self.numbers if forms[form].isdigit() else self._long if len(form) >= 2 * _GRAM - 1 else self._short
            table[form], self.values[forms[form]], self._keys[form] = forms[form], form, key
            for gram in _grams(form) if table is self._long else ():
                self._grams.setdefault(gram, []).append(form)

    def found_in(self, data: bytes) -> Forms:
        """All but the numbers."""
        suspects = self._long
        if len(suspects) > _FEW:
            # A form of 15 bytes or more covers one aligned word of the data, wherever it lies.
            words = memoryview(data)[: len(data) // _GRAM * _GRAM].cast("Q")
            suspects = {form: suspects[form] for gram in self._grams.keys() & words for form in self._grams[gram]}
        return self._seen(suspects | self._short if self._short else suspects, data)

    def mask_numbers(self, data: bytes) -> bytes:
        for form, placeholder in self._seen(self.numbers, data).items():
            data = re.sub(_NUMBER % form, placeholder, data)
        return data

    def _seen(self, forms: Forms, data: bytes) -> Forms:
        for form in (found := present(forms, data)):
            self.secrets.move_to_end(self._keys[form])
        return found

    def _make_room(self) -> None:
        for _ in range(2):  # more than one, so that the table shrinks again once many runs have ended
            if len(self.secrets) >= MOST_SECRETS:
                key, (_, keeper) = next(iter(self.secrets.items()))
                if keeper and (run := keeper()) and not run.ended:
                    self.secrets.move_to_end(key)
                else:
                    self._remove(key)

    def _remove(self, key: object) -> _Secret:
        secret = self.secrets.pop(key)
        for form in secret.forms:
            for gram in _grams(form) if form in self._long else ():
                self._grams[gram].remove(form)
                if not self._grams[gram]:
                    del self._grams[gram]
            for table in (self._long, self._short, self.numbers):
                self.values.pop(table.pop(form, b""), None)
            del self._keys[form]
        return secret


def _grams(form: bytes) -> set[int]:
    return set(array("Q", b"".join(_windows(form))))
