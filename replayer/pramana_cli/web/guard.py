"""Lets a request through only if it names a loopback host and its path begins with the token.

The token is in the path and not in a cookie, because a browser sends a cookie to every port of a host.
"""

import re
from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pramana_cli.web.rendering import POLICY

# Any port, so that a tunnel may use another. A site that points its own name at 127.0.0.1 fails on the name.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = [
    (b"content-security-policy", f"{POLICY}; frame-ancestors 'none'".encode()),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),  # an erased payload must not live on in the browser's cache
]


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        if not _LOOPBACK.fullmatch(Headers(scope=scope).get("host", "")):
            return PlainTextResponse("Pramana answers only at 127.0.0.1 and localhost.\n", 400)
        given = scope["path"].removeprefix("/").partition("/")[0]
        if not compare_digest(given.encode(errors="replace"), self._token):
            return PlainTextResponse("Open the whole address that `pramana ui` printed: it holds the token.\n", 403)
        return None
