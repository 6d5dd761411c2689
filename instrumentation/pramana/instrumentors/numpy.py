"""numpy's generators: the seed of each new one, and what the global functions draw."""

import sys
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from os import urandom
from types import ModuleType
from typing import Any

from pramana.instrumentors.framework import FrameworkInstrumentor
from pramana.instrumentors.randomness import SEED, recorded_seed, shape_of_draw
from pramana.reading import reader, recorded
from pramana.seam import Source
from pramana_proto.words import Kind

_NOT_DRAWS = ("seed", "get_state", "set_state")
_ALIASES = {"ranf": "random_sample", "sample": "random_sample"}
_REARRANGING = ("shuffle", "permutation")
_MOST_VALUES = 256  # a larger draw is recorded as the generator's state before it, which is smaller
_DRAW = Source(Kind.RANDOM, lambda now, generator: {"seed": generator.getrandbits(32)})


def _draw(shared: Any, name: str, original: Any) -> Callable[..., Any]:
    numpy = sys.modules["numpy"]

    def draw(*args: Any, **kwargs: Any) -> Any:
        if (found := reader()) is None:
            return original(*args, **kwargs)
        # A pick is drawn as places, which takes the same from the generator and keeps the population out of the trace.
        population = numpy.asarray(args[0]) if name == "choice" and args else None
        if population is not None and population.ndim == 1 and len(population):
            args = (len(population), *args[1:])
        else:
            population = None
        state, given = shared.get_state(legacy=False), args
        if name == "shuffle" and args:
            given = ([None] * len(args[0]), *args[1:])  # moves the generator on, and leaves the real one for later
        value = original(*given, **kwargs)
        small = name not in _REARRANGING and "a" not in kwargs and numpy.size(value) <= _MOST_VALUES
        live = {"value": value} if small else {"state": state}
        sizes = [len(argument) if hasattr(argument, "__len__") and not small else argument for argument in args]
        read = found[0].read(_DRAW, f"numpy.{name}{shape_of_draw(tuple(sizes), kwargs)}", *found[1:], lambda: live)
        if "value" in read:
            value = read["value"]
        elif read is not live or given is not args:
            own = deepcopy(shared)
            own.set_state(read["state"]) if "state" in read else own.seed(read["seed"])
            value = getattr(own, _ALIASES.get(name, name))(*args, **kwargs)
        return value if population is None else population[value]

    return draw


class NumpyInstrumentor(FrameworkInstrumentor):
    module = "numpy.random"

    def patch(self, module: ModuleType) -> None:
        shared = module.rand.__self__
        for name in module.__all__:
            if name in _ALIASES or (name not in _NOT_DRAWS and hasattr(shared, name)):
                self.wrap(module, name, partial(_draw, shared, name))
        self.wrap(module, "seed", partial(recorded_seed, "numpy.seed"))
        # Where every generator that is given no seed gets one. Compiled code has no frames, so the caller's is next.
        self.set(module.bit_generator, "randbits", recorded(SEED, "numpy.default_rng")(_entropy))


def _entropy(bits: int) -> int:
    return int.from_bytes(urandom(bits // 8))


INSTRUMENTORS = [NumpyInstrumentor]
