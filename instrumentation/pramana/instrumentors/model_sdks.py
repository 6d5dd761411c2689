"""The model SDKs take long enough over a reply for another thread to overtake, so their return is ordered too."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.context import here
from pramana.instrumentors.base import Instrumentor
from pramana.instrumentors.threads import take_turn


def _request(original: Any) -> Callable[..., Any]:
    def request(*args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        finally:
            if (place := here()) and place.run.lanes:
                take_turn(place)

    return request


class OpenAIInstrumentor(Instrumentor):
    module = "openai._base_client"

    def patch(self, module: ModuleType) -> None:
        # No decision is lost without this seam, so it is no gap if it has moved.
        if hasattr(getattr(module, "SyncAPIClient", None), "request"):
            self.wrap(module.SyncAPIClient, "request", _request)


class AnthropicInstrumentor(OpenAIInstrumentor):
    module = "anthropic._base_client"


INSTRUMENTORS = [OpenAIInstrumentor, AnthropicInstrumentor]
