"""Each request is a run, caught where the server calls the application, or else where a web framework is called."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from pramana.capture import Snapshot
from pramana.instrumentors.base import Instrumentor
from pramana_proto.origin import is_application

_WSGI_WORKERS = {"SyncWorker", "ThreadWorker", "AsyncWorker"}  # gunicorn's others are given ASGI applications


class _Application:
    """Stands where a server keeps the application, which hooks and plugins may look into."""

    def __init__(self, app: Any, answer: Callable[..., Any]) -> None:
        self.__wrapped__, self._answer = app, answer

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __call__(self, *args: Any) -> Any:
        return self._answer(self.__wrapped__, *args)


def _asgi_call(original: Any, revision: int = 0) -> Callable[..., Any]:
    from pramana.inbound import asgi, request

    async def __call__(self: Any, scope: Any, receive: Any, send: Any) -> Any:
        if request.is_outermost() and Snapshot.revision >= revision:
            return await asgi.answer(partial(original, self), scope, receive, send)
        return await original(self, scope, receive, send)

    return __call__


def _wsgi_call(original: Any, revision: int = 0) -> Callable[..., Any]:
    from pramana.inbound import request, wsgi

    def __call__(self: Any, *args: Any, **named: Any) -> Any:
        if request.is_outermost() and Snapshot.revision >= revision:
            # Falcon's `env` and the others' `environ` both sort before `start_response`.
            return wsgi.answer(partial(original, self), *args, *(named[name] for name in sorted(named)))
        return original(self, *args, **named)

    return __call__


def _uvicorn_load(original: Any) -> Callable[..., Any]:
    from pramana.inbound import asgi

    def load(self: Any) -> None:
        original(self)
        app = getattr(self, "loaded_app", None)
        # Inside the server's own handling of proxy headers, which a replay does not have.
        owner, name = (app, "app") if type(app).__name__ == "ProxyHeadersMiddleware" else (self, "loaded_app")
        if hasattr(owner, name) and getattr(self, "interface", "") != "wsgi":
            setattr(owner, name, _Application(getattr(owner, name), asgi.answer))

    return load


def _gunicorn_load(original: Any) -> Callable[..., Any]:
    from pramana.inbound import wsgi

    def load_wsgi(self: Any) -> None:
        original(self)
        if hasattr(self, "wsgi") and _WSGI_WORKERS.intersection(cls.__name__ for cls in type(self).__mro__):
            self.wsgi = _Application(self.wsgi, wsgi.answer)

    return load_wsgi


def _routing(pattern_in: Callable[[Any, Any], object], original: Any) -> Callable[..., Any]:
    """For a framework that leaves the route's pattern in neither the scope nor the environ."""
    from pramana.inbound.request import answering

    def route(self: Any, *args: Any, **kwargs: Any) -> Any:
        found = original(self, *args, **kwargs)
        if running := answering.get():
            with suppress(AttributeError, LookupError, TypeError):  # no route has matched
                running.named_route = str(pattern_in(self, found))
        return found

    return route


class _Seam(Instrumentor):
    required = True
    owner: str
    method = "__call__"
    make: Any  # takes the original method, and gives its replacement

    def patch(self, module: ModuleType) -> None:
        if is_application(vars(module)) and not hasattr(module, self.owner):
            return  # its own module of that name
        owner = getattr(module, self.owner)
        if self.method == "__call__":
            vars(owner)["__call__"]  # every class has some, if only its type's
        self.wrap(owner, self.method, vars(type(self))["make"])


class UvicornInstrumentor(_Seam):
    module, owner, method, make = "uvicorn.config", "Config", "load", _uvicorn_load


class GunicornInstrumentor(_Seam):
    module, owner, method, make = "gunicorn.workers.base", "Worker", "load_wsgi", _gunicorn_load


class StarletteInstrumentor(_Seam):
    module, owner, make = "starlette.applications", "Starlette", _asgi_call


class FastAPIInstrumentor(_Seam):
    module, owner, make = "fastapi.applications", "FastAPI", _asgi_call


class FlaskInstrumentor(_Seam):
    module, owner, make = "flask.app", "Flask", _wsgi_call


class DjangoAsgiInstrumentor(_Seam):
    module, owner, make = "django.core.handlers.asgi", "ASGIHandler", _asgi_call


class DjangoWsgiInstrumentor(_Seam):
    module, owner, make = "django.core.handlers.wsgi", "WSGIHandler", _wsgi_call


class DjangoRouteInstrumentor(_Seam):
    module, owner, method = "django.core.handlers.base", "BaseHandler", "resolve_request"
    make = partial(_routing, lambda _, match: f"/{match.route}")


class LitestarInstrumentor(_Seam):
    module, owner, make = "litestar.app", "Litestar", partial(_asgi_call, revision=3)


class QuartInstrumentor(_Seam):
    module, owner, make = "quart.app", "Quart", partial(_asgi_call, revision=3)


class QuartRouteInstrumentor(_Seam):
    module, owner, method = "quart.ctx", "RequestContext", "match_request"
    make = partial(_routing, lambda context, _: context.request.url_rule.rule)


class FalconWsgiInstrumentor(_Seam):
    module, owner, make = "falcon.app", "App", partial(_wsgi_call, revision=3)


class FalconAsgiInstrumentor(_Seam):
    module, owner, make = "falcon.asgi.app", "App", partial(_asgi_call, revision=3)


class FalconRouteInstrumentor(_Seam):
    module, owner, method = "falcon.routing.compiled", "CompiledRouter", "find"
    make = partial(_routing, lambda _, route: route[3])


class BottleInstrumentor(_Seam):
    module, owner, make = "bottle", "Bottle", partial(_wsgi_call, revision=3)


INSTRUMENTORS = _Seam.__subclasses__()
