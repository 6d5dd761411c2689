"""Random values, ids and secret tokens, as application code draws them.

The results of public functions are recorded, not primitive draws: libraries take from the same generator.
"""

import sys
import threading
import uuid
from collections.abc import Callable
from functools import partial
from itertools import count
from operator import methodcaller
from os import urandom
from random import Random, SystemRandom
from types import FrameType, ModuleType
from typing import Any
from zlib import crc32

from pramana.call_site import helper, read_site
from pramana.instrumentors.base import Instrumentor
from pramana.privacy.placeholders import secrets
from pramana.reading import reader, recorded
from pramana.seam import Source
from pramana_proto.words import Kind

_NUMBERS = (
    *("random", "uniform", "triangular", "randint", "randrange", "getrandbits", "randbytes", "gauss", "normalvariate"),
    *("lognormvariate", "expovariate", "vonmisesvariate", "gammavariate", "betavariate", "paretovariate"),
    *("weibullvariate", "binomialvariate"),
)
_PICKS = ("choice", "choices", "sample", "shuffle")
_SMALLEST_TOKEN = 10**4  # possible values; a draw from fewer is a choice, and is recorded as one
_TOKEN_BYTES = range(3, 1025)  # more than that is data, such as padding
_SHORTEST_PASSWORD = 4

Draw = Callable[[Any], Any]
DRAW = Source(Kind.RANDOM, lambda now, generator, value, draw: draw(generator))
_NOTHING = Source(Kind.RANDOM, lambda *_: 0, plain=True)
SEED = Source(Kind.RANDOM, lambda now, generator, *_: generator.getrandbits(128))
_UUID = Source(Kind.RANDOM, lambda now, generator, *_: uuid.UUID(int=generator.getrandbits(128), version=4))
_new_labels = count(50_000_000)
_LABEL = Source(Kind.RANDOM, lambda *_: next(_new_labels), plain=True)


def _draw(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Draw, Draw | None]:
    """What shapes a draw, how to make it from a generator, and for a pick how to turn that into the result.

    A pick is drawn as places in the population, which takes the same from the generator and returns the live objects.
    """
    if not (args and name in _PICKS and hasattr(args[0], "__getitem__") and hasattr(args[0], "__len__")):
        return shape_of_draw(args, kwargs), methodcaller(name, *args, **kwargs), None
    return _pick(name, args[0], args[1:], kwargs)


def _pick(name: str, population: Any, rest: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Draw, Draw]:
    places = range(len(population))

    def draw(source: Any) -> Any:
        if name != "shuffle":
            return getattr(source, name)(places, *rest, **kwargs)
        source.shuffle(order := list(places), *rest, **kwargs)
        return order

    def result(picked: Any) -> Any:
        if name == "choice":
            return population[picked]
        items = [population[place] for place in picked]
        if name != "shuffle":
            return items
        for place, item in enumerate(items):
            population[place] = item
        return None

    return shape_of_draw((len(places), *rest), kwargs), draw, result


def drawn(value: Any, draw: Draw) -> Any:
    """Performs a read of DRAW. Values are drawn first, in every mode, so that the generator moves on as it did."""
    return value


def shape_of_draw(args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """A checksum, since a record's names are not redacted. Other arguments make another read."""
    if not (args or kwargs):
        return ""
    values = [
        value for value in (*args, *kwargs.values()) if isinstance(value, int | float | str | bytes | list | tuple)
    ]
    return f" {crc32(ascii([hex(v) if type(v) is int else v for v in values]).encode()):08x}"


class RandomInstrumentor(Instrumentor):
    module = "random"

    def patch(self, module: ModuleType) -> None:
        shared = module.random.__self__
        for name in (*_NUMBERS, *_PICKS):
            if hasattr(module, name):
                self.wrap(module, name, partial(_global, name, shared))
                self.wrap(SystemRandom, name, partial(_system, name))
        self.wrap(module, "seed", partial(recorded_seed, "random.seed"))
        self.wrap(Random, "__init__", _new_generator)


def _global(name: str, shared: Random, original: Any) -> Callable[..., Any]:
    label = f"random.{name}"

    def read(*args: Any, **kwargs: Any) -> Any:
        if (found := reader(sys._getframe().f_back)) is None:
            return original(*args, **kwargs)
        (mode, lane, site), (shape, draw, result) = found, _draw(name, args, kwargs)
        value = mode.read(DRAW, label + shape, lane, site, drawn, draw(shared), draw)
        return result(value) if result else value

    return read


def recorded_seed(name: str, original: Any) -> Callable[..., Any]:
    def seed(*args: Any, **kwargs: Any) -> None:
        """Recorded only so that a replay notices another seed."""
        if found := reader(sys._getframe().f_back):
            found[0].read(_NOTHING, f"{name}{shape_of_draw(args, kwargs)}", *found[1:], int)
        original(*args, **kwargs)

    return seed


def _new_generator(original: Any) -> Callable[..., Any]:
    def __init__(self: Random, x: Any = None) -> None:
        if x is None and not isinstance(self, SystemRandom) and (found := reader(sys._getframe().f_back)):
            x = found[0].read(SEED, "random.Random", found[1], found[2], fresh_seed)
        original(self, x)

    return __init__


def fresh_seed() -> int:
    return int.from_bytes(urandom(16))


def _system(name: str, original: Any) -> Callable[..., Any]:
    """`SystemRandom`, and with it `secrets`: a token is never recorded, only the number of its placeholder."""

    def read(self: SystemRandom, *args: Any, **kwargs: Any) -> Any:
        frame = sys._getframe().f_back
        if _drawing.busy or read_site(frame) is None:
            return original(self, *args, **kwargs)
        found, (shape, draw, result) = reader(frame), _draw(name, args, kwargs)
        _drawing.busy = True
        try:
            value = draw(self)
        finally:
            _drawing.busy = False
        token = None if name == "shuffle" else result(value) if result else value
        if not _keep_secret(name, args, token, found, frame) and found:
            value = found[0].read(DRAW, f"secrets.{name}{shape}", *found[1:], drawn, value, draw)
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
    elif name in _PICKS and value and _is_alphabet(args[0]):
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
    return int((1 << args[0]) - 1 if name == "getrandbits" else max(args, default=0) - (name == "randrange"))


def _is_alphabet(population: Any) -> bool:
    return isinstance(population, str) and len(population) >= 10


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
        frame = sys._getframe().f_back
        # `uuid4` is caught here, which also reaches `default_factory=uuid4` in a class that is older than the patch.
        if frame and frame.f_code is _uuid4:
            if (found := reader(frame, ids=True)) is None:
                return original(size)
            return bytes.fromhex(found[0].read(_UUID4_BYTES, "uuid4", *found[1:], lambda n: original(n).hex(), size))
        value = original(size)
        if read_site(frame) is None or _keep_secret("urandom", (), value, found := reader(frame), frame) or not found:
            return value
        return found[0].read(DRAW, f"os.urandom {size}", *found[1:], drawn, value, lambda g: g.randbytes(size))

    return read


class UuidInstrumentor(Instrumentor):
    module = "uuid"

    def patch(self, module: ModuleType) -> None:
        for name in ("uuid1", "uuid6", "uuid7"):
            if hasattr(module, name):
                self.wrap(module, name, recorded(_UUID, name, ids=True))


INSTRUMENTORS = [RandomInstrumentor, SecretsInstrumentor, UrandomInstrumentor, UuidInstrumentor]
