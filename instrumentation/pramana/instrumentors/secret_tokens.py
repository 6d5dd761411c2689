"""What the application draws from the system's generator. A token is never recorded, only its placeholder's number."""

import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from inspect import signature
from itertools import count
from random import SystemRandom
from types import FrameType, ModuleType
from typing import Any

from pramana.call_site import IDS, helper, read_site
from pramana.instrumentors.base import Instrumentor
from pramana.instrumentors.randomness import DRAW, NUMBERS, PICKS, draw_of
from pramana.privacy.placeholders import secrets
from pramana.reading import reader
from pramana.seam import Source
from pramana_proto.words import Kind

_SMALLEST_TOKEN = 10**4  # possible values; a draw from fewer is a choice, and is recorded as one
_TOKEN_BYTES = range(3, 1025)  # more than that is data, such as padding
_SHORTEST_PASSWORD = 4
_signature = cache(signature)
_new_labels = count(50_000_000)
_LABEL = Source(Kind.RANDOM, lambda *_: next(_new_labels), plain=True)


def _system(name: str, original: Any) -> Callable[..., Any]:
    """`SystemRandom`, and with it `secrets`."""

    def read(self: SystemRandom, *args: Any, **kwargs: Any) -> Any:
        frame = sys._getframe().f_back
        if _drawing.busy or read_site(frame) is None:
            return original(self, *args, **kwargs)
        if kwargs:
            with suppress(TypeError):  # which the draw itself raises
                bound = _signature(original).bind(self, *args, **kwargs)
                args, kwargs = bound.args[1:], bound.kwargs
        found, (shape, draw, result) = reader(), draw_of(name, args, kwargs)
        _drawing.busy = True
        try:
            value = draw(self)
        finally:
            _drawing.busy = False
        token = None if name == "shuffle" else result(value) if result else value
        if not _keep_secret(name, args, token, found, frame) and found:
            value = found[0].read(DRAW, f"secrets.{name}{shape}", *found[1:], None, value, draw)
        return result(value) if result else value

    return read


class _Drawing(threading.local):
    busy = False
    # A password that is being drawn a character at a time: the frame that draws it, its label, and its text.
    password: tuple[object, int, str] = (None, 0, "")


_drawing = _Drawing()


def _keep_secret(name: str, args: tuple[Any, ...], value: Any, found: Any, frame: FrameType | None) -> bool:
    """Returns whether it is a token. One that a tool draws is no decision (not `found`), and a secret all the same."""
    epoch = found and found[1].epoch

    def label() -> int:
        return int(found[0].read(_LABEL, "secret", *found[1:], next, secrets.labels) if found else next(secrets.labels))

    if isinstance(value, bytes) and len(value) in _TOKEN_BYTES:
        secrets.add_token(label(), value)
    elif name in ("randint", "randrange", "getrandbits") and (top := _top(name, args)) >= _SMALLEST_TOKEN - 1:
        secrets.add_token(label(), value, len(str(top)))
    elif name in PICKS and _is_alphabet(args[0]) and value:
        drawer, number, text = _drawing.password
        if name != "choice" or drawer != (frame, epoch):
            number, text = label(), ""
        _drawing.password = (frame, epoch), number, (text := text + "".join(value))
        if len(text) >= _SHORTEST_PASSWORD:
            secrets.add_token(number, text)
    else:
        return False
    return True


def _top(name: str, args: tuple[Any, ...]) -> int:
    numbers = [int(number) for number in args if number is not None]
    return (1 << numbers[0]) - 1 if name == "getrandbits" else max(numbers) - (name == "randrange")


def _is_alphabet(population: Any) -> bool:
    return isinstance(population, str) and len(population) >= 10


class SystemRandomInstrumentor(Instrumentor):
    module = "random"

    def patch(self, module: ModuleType) -> None:
        for name in (*NUMBERS, *PICKS):
            if hasattr(module, name):
                self.wrap(SystemRandom, name, partial(_system, name))


class SecretsInstrumentor(Instrumentor):
    """Its functions were bound to a `SystemRandom` that may be older than the patch."""

    module = "secrets"

    def patch(self, module: ModuleType) -> None:
        source = SystemRandom()
        self.set(module, "choice", source.choice)
        self.set(module, "randbits", source.getrandbits)
        self.wrap(module, "randbelow", lambda original: _below(original, source))


def _below(original: Any, source: SystemRandom) -> Callable[..., Any]:
    def randbelow(exclusive_upper_bound: int) -> Any:
        if exclusive_upper_bound <= 0:
            return original(exclusive_upper_bound)
        return source.randrange(exclusive_upper_bound)

    helper(randbelow)
    return randbelow


class UrandomInstrumentor(Instrumentor):
    module = "os"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "urandom", _urandom)


_UUID4_BYTES = Source(Kind.RANDOM, lambda now, generator, _: generator.randbytes(16).hex(), plain=True)
_uuid4 = uuid.uuid4.__code__


def _urandom(original: Any) -> Callable[..., Any]:
    def read(size: int, /) -> Any:
        value, frame = original(size), sys._getframe().f_back
        # `uuid4` is caught here, which also reaches `default_factory=uuid4` in a class that is older than the patch.
        if frame and frame.f_code is _uuid4:
            if (found := reader(2, IDS)) is None:
                return value
            return bytes.fromhex(found[0].read(_UUID4_BYTES, "uuid4", found[1], found[2], None, value.hex()))
        if read_site(frame) is None or _keep_secret("urandom", (), value, found := reader(), frame) or not found:
            return value
        return found[0].read(DRAW, f"os.urandom {size}", *found[1:], None, value, lambda g: g.randbytes(size))

    return read


INSTRUMENTORS = [SystemRandomInstrumentor, SecretsInstrumentor, UrandomInstrumentor]
