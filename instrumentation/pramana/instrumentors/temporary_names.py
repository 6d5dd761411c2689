"""The random names of temporary files, which reach tool arguments and prompts."""

from types import ModuleType

from pramana.instrumentors.base import Instrumentor
from pramana.reading import recorded
from pramana.seam import Source
from pramana_proto.words import Kind

_NAME = Source(Kind.RANDOM, lambda now, generator, *_: generator.randbytes(4).hex())


class TempfileInstrumentor(Instrumentor):
    module = "tempfile"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module._RandomNameSequence, "__next__", recorded(_NAME, "tempfile"))


INSTRUMENTORS = [TempfileInstrumentor]
