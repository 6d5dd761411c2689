"""Random values and ids, as application code draws them.

The results of public functions are recorded, not primitive draws: libraries take from the same generator.
A value is drawn in every mode, so that the generator moves on as it did.
"""

import uuid
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from os import urandom
from random import Random, SystemRandom
from types import ModuleType
from typing import Any
from zlib import crc32

from msgspec.structs import replace

from pramana.call_site import IDS
from pramana.instrumentors.base import Instrumentor
from pramana.reading import reader, recorded
from pramana.seam import Source
from pramana_proto.words import Kind

NUMBERS = (
    *("random", "uniform", "triangular", "randint", "randrange", "getrandbits", "randbytes", "gauss", "normalvariate"),
    *("lognormvariate", "expovariate", "vonmisesvariate", "gammavariate", "betavariate", "paretovariate"),
    *("weibullvariate", "binomialvariate"),
)
PICKS = ("choice", "choices", "sample", "shuffle")
_SHAPING = (int, float, str, bytes, list, tuple)

Draw = Callable[[Any], Any]
DRAW = Source(Kind.RANDOM, lambda now, generator, value, draw: draw(generator))
_NUMBER = Source(Kind.RANDOM, lambda now, generator, _, name, args, kwargs: getattr(generator, name)(*args, **kwargs))
_NOTHING = Source(Kind.RANDOM, lambda *_: 0, plain=True)
SEED = Source(Kind.RANDOM, lambda now, generator, *_: generator.getrandbits(128))
_UUID = Source(Kind.RANDOM, lambda now, generator, *_: uuid.UUID(int=generator.getrandbits(128), version=4))


def draw_of(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Draw, Draw | None]:
    """What shapes a draw, how to make it from a generator, and for a pick how to turn that into the result.

    A pick is drawn as places in the population, which takes the same from the generator and returns the live objects.
    """
    if name == "shuffle" and not args and "x" in kwargs:
        return draw_of(name, (kwargs["x"],), {key: kwargs[key] for key in kwargs if key != "x"})
    if not (args and name in PICKS and hasattr(args[0], "__getitem__") and hasattr(args[0], "__len__")):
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


def shape_of_draw(args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """A checksum, since a record's names are not redacted. Other arguments make another read."""
    if not (args or kwargs):
        return ""
    values = [hex(v) if type(v) is int else v for v in (*args, *kwargs.values()) if isinstance(v, _SHAPING)]
    return f" {crc32(ascii(values).encode()).to_bytes(4).hex()}"


class RandomInstrumentor(Instrumentor):
    module = "random"

    def patch(self, module: ModuleType) -> None:
        shared = module.random.__self__
        for name in NUMBERS:
            if hasattr(module, name):
                self.wrap(module, name, partial(_global_number, name))
        for name in PICKS:
            self.wrap(module, name, partial(_global_pick, name, shared))
        self.wrap(module, "seed", partial(recorded_seed, "random.seed"))
        self.wrap(Random, "__init__", _new_generator)


def _global_number(name: str, original: Any) -> Callable[..., Any]:
    label, source = f"random.{name}", replace(_NUMBER, plain=name == "random")

    def read(*args: Any, **kwargs: Any) -> Any:
        value = original(*args, **kwargs)
        if (found := reader()) is None:
            return value
        mode, lane, site = found
        shaped = label + shape_of_draw(args, kwargs) if args or kwargs else label
        return mode.read(source, shaped, lane, site, None, value, name, args, kwargs)

    return read


def _global_pick(name: str, shared: Random, original: Any) -> Callable[..., Any]:
    def read(*args: Any, **kwargs: Any) -> Any:
        if (found := reader()) is None:
            return original(*args, **kwargs)
        (mode, lane, site), (shape, draw, result) = found, draw_of(name, args, kwargs)
        value = mode.read(DRAW, f"random.{name}{shape}", lane, site, None, draw(shared), draw)
        return result(value) if result else value

    return read


def recorded_seed(name: str, original: Any) -> Callable[..., Any]:
    def seed(*args: Any, **kwargs: Any) -> None:
        """Recorded only so that a replay notices another seed."""
        if found := reader():
            found[0].read(_NOTHING, f"{name}{shape_of_draw(args, kwargs)}", *found[1:], int)
        original(*args, **kwargs)

    return seed


def _new_generator(original: Any) -> Callable[..., Any]:
    def __init__(self: Random, x: Any = None) -> None:
        if x is None and not isinstance(self, SystemRandom) and (found := reader()):
            x = found[0].read(SEED, "random.Random", found[1], found[2], fresh_seed)
        original(self, x)

    return __init__


def fresh_seed() -> int:
    return int.from_bytes(urandom(16))


class UuidInstrumentor(Instrumentor):
    module = "uuid"

    def patch(self, module: ModuleType) -> None:
        for name in ("uuid1", "uuid6", "uuid7"):
            if hasattr(module, name):
                self.wrap(module, name, recorded(_UUID, name, IDS))


INSTRUMENTORS = [RandomInstrumentor, UuidInstrumentor]
