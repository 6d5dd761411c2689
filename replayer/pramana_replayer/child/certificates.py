"""Puts off reading certificate authorities until a TLS connection is made, which in a replay is next to never.

Every HTTP client reads them as it is created, and that takes as long as some twenty model calls take to replay.
"""

import functools
import os
from typing import Any

_WAITING = "_pramana_authorities"


def load_on_use(ssl: Any) -> None:
    context = ssl.SSLContext
    load = context.load_verify_locations

    def load_verify_locations(self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if cadata is None and isinstance(cafile, str | os.PathLike) and os.path.isfile(cafile):
            vars(self).setdefault(_WAITING, []).append((os.path.abspath(cafile), capath))
        else:
            load(self, cafile, capath, cadata)

    def loading_first(method: Any) -> Any:
        @functools.wraps(method)
        def use(self: Any, *args: Any, **kwargs: Any) -> Any:
            for places in vars(self).pop(_WAITING, ()):
                load(self, *places)
            return method(self, *args, **kwargs)

        return use

    context.load_verify_locations = load_verify_locations
    for name in ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats"):
        setattr(context, name, loading_first(getattr(context, name)))
