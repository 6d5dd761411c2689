"""Model calls, caught as wire bytes at `send` of httpx2 and httpx. The real SDK parses them again on replay."""

from functools import partial
from types import ModuleType

from pramana.instrumentors.base import Instrumentor


class HttpxInstrumentor(Instrumentor):
    module = "httpx"

    def patch(self, module: ModuleType) -> None:
        from pramana.outbound.sending import check_library
        from pramana.outbound.shells import async_send, sync_send

        check_library(module)
        self.wrap(module.Client, "send", partial(sync_send, module))
        self.wrap(module.AsyncClient, "send", partial(async_send, module))


class Httpx2Instrumentor(HttpxInstrumentor):
    module = "httpx2"


INSTRUMENTORS = [HttpxInstrumentor, Httpx2Instrumentor]
