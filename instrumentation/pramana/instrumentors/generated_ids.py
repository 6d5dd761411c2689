"""UUIDs that are not made by the standard library."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.call_site import IDS
from pramana.instrumentors.framework import FrameworkInstrumentor, Make
from pramana.reading import reader
from pramana.seam import Source
from pramana_proto.words import Kind

_VERSION_BITS = 0xF << 76 | 0x3 << 62
_GENERATORS = ("uuid1", "uuid4", "uuid6", "uuid7")


def _stand_in(now: float, generator: Any, live: Any) -> str:
    return f"{generator.getrandbits(128) & ~_VERSION_BITS | live.int & _VERSION_BITS:032x}"


_UUID = Source(Kind.RANDOM, _stand_in, plain=True)


def recorded_uuid(name: str, source: Source = _UUID, served: Callable[[int], int] = int) -> Make:
    """Wraps a function that returns a UUID of any class. `served` may adjust one that is not the live one."""

    def make(original: Any) -> Callable[..., Any]:
        def generate(*args: Any, **kwargs: Any) -> Any:
            live = original(*args, **kwargs)
            if (found := reader(also=IDS)) is None:
                return live
            number = int(found[0].read(source, name, found[1], found[2], lambda _: f"{live.int:032x}", live), 16)
            return live if number == live.int else type(live)(int=served(number))

        return generate

    return make


class UuidUtilsInstrumentor(FrameworkInstrumentor):
    module = "uuid_utils"

    def patch(self, module: ModuleType) -> None:
        for name in _GENERATORS:
            self.wrap_everywhere(module, name, recorded_uuid(name), within=("langchain_core", "langgraph"))


class UuidUtilsCompatInstrumentor(UuidUtilsInstrumentor):
    module = "uuid_utils.compat"


class FastUuidInstrumentor(FrameworkInstrumentor):
    module = "fastuuid"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "uuid4", recorded_uuid("uuid4"))


INSTRUMENTORS = [UuidUtilsInstrumentor, UuidUtilsCompatInstrumentor, FastUuidInstrumentor]
