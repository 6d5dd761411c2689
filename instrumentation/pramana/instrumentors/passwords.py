"""A password that is asked for. It is a credential, and a replay gets its placeholder without asking."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.capture import Snapshot
from pramana.context import Hidden
from pramana.instrumentors.base import Instrumentor
from pramana.instrumentors.script_input import decide
from pramana.privacy.placeholders import CREDENTIAL, secrets
from pramana.seam import Source
from pramana_proto.words import Kind

_PASSWORD = Source(Kind.INPUT, lambda *_: CREDENTIAL)


def _getpass(original: Any) -> Callable[..., Any]:
    def getpass(*args: Any, **kwargs: Any) -> Any:
        if Snapshot.revision < 2:
            return original(*args, **kwargs)
        typed: list[str] = []

        def ask() -> str:
            with Hidden():  # without a terminal it reads stdin, which would be recorded
                typed.append(original(*args, **kwargs))
            secrets.add_credential(typed[0])
            return typed[0] and CREDENTIAL

        placeholder = decide(_PASSWORD, "getpass", ask)
        return typed[0] if typed else placeholder

    return getpass


class GetpassInstrumentor(Instrumentor):
    module = "getpass"

    def patch(self, module: ModuleType) -> None:
        self.wrap(module, "getpass", _getpass)


INSTRUMENTORS = [GetpassInstrumentor]
