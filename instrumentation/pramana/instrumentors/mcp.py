"""The MCP client. Every request is a step, the handshake too, so a replay sends the server nothing."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from pramana.context import here
from pramana.framework_tools import FrameworkCall
from pramana.instrumentors.framework import FrameworkInstrumentor, require

_CONTACTED = "_pramana_contacted"
_READS = ("/list", "/get", "/read", "/complete", "/discover", "initialize", "ping")


def _describe(request: Any) -> FrameworkCall:
    data = request.model_dump(by_alias=True, mode="json", exclude_none=True)
    method, params = data["method"], data.get("params") or {}
    if method == "tools/call":
        answers = {"(input)": params["inputResponses"]} if "inputResponses" in params else {}
        return FrameworkCall(params["name"], (params.get("arguments") or {}) | answers)
    # `_meta` holds trace context and progress tokens, and the handshake the versions of libraries.
    arguments = {} if method == "initialize" else {name: value for name, value in params.items() if name != "_meta"}
    return FrameworkCall(f"mcp {method}", arguments, read_only=method.endswith(_READS))


async def _request(session: Any, call: FrameworkCall, send: Callable[[], Any]) -> Any:
    def perform() -> Any:
        vars(session)[_CONTACTED] = True
        return send()

    vars(session).setdefault(_CONTACTED, False)
    if call.read_only and (place := here()) and place.hidden:
        return await perform()  # the connecting and listing that an adapter does for one call
    return await call.acall(perform)


def _send_request(original: Any) -> Callable[..., Any]:
    async def send_request(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        return await _request(self, _describe(request), lambda: original(self, request, *args, **kwargs))

    return send_request


def _send_discover(original: Any) -> Callable[..., Any]:
    async def send_discover(self: Any, *args: Any, **kwargs: Any) -> Any:
        call = FrameworkCall("mcp server/discover", {}, read_only=True)
        return await _request(self, call, lambda: original(self, *args, **kwargs))

    return send_discover


def _send_notification(original: Any) -> Callable[..., Any]:
    async def send_notification(self: Any, *args: Any, **kwargs: Any) -> None:
        if vars(self).get(_CONTACTED, True):  # otherwise the handshake was served, and there is no server
            await original(self, *args, **kwargs)

    return send_notification


class McpInstrumentor(FrameworkInstrumentor):
    module, required = "mcp.client.session", True

    def patch(self, module: ModuleType) -> None:
        session = module.ClientSession
        require(session.send_request, "request")
        self.wrap(session, "send_request", _send_request)
        self.wrap(session, "send_notification", _send_notification)
        if hasattr(session, "discover"):  # from version 2
            self.wrap(session, "send_discover", _send_discover)


INSTRUMENTORS = [McpInstrumentor]
