"""Each request is a run, caught where the server calls the application, or else where a web framework is called."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from pramana.instrumentors.base import Instrumentor

_WSGI_WORKERS = {"SyncWorker", "ThreadWorker", "AsyncWorker"}  # gunicorn's others are given ASGI applications


class _Application:
    """Stands where a server keeps the application, which hooks and plugins may look into."""

    def __init__(self, app: Any, answer: Callable[..., Any]) -> None:
        self.__wrapped__, self._answer = app, answer

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __call__(self, *args: Any) -> Any:
        return self._answer(self.__wrapped__, *args)


def _asgi_call(original: Any) -> Callable[..., Any]:
    from pramana.inbound import asgi, request

    async def __call__(self: Any, scope: Any, receive: Any, send: Any) -> Any:
        if request.is_outermost():
            return await asgi.answer(partial(original, self), scope, receive, send)
        return await original(self, scope, receive, send)

    return __call__


def _wsgi_call(original: Any) -> Callable[..., Any]:
    from pramana.inbound import request, wsgi

    def __call__(self: Any, environ: Any, start_response: Any) -> Any:
        if request.is_outermost():
            return wsgi.answer(partial(original, self), environ, start_response)
        return original(self, environ, start_response)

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


def _django_resolve(original: Any) -> Callable[..., Any]:
    from pramana.inbound.request import answering

    def resolve_request(self: Any, request: Any) -> Any:
        match = original(self, request)
        if running := answering.get():
            running.named_route = f"/{getattr(match, 'route', '')}"
        return match

    return resolve_request


class _Seam(Instrumentor):
    required = True
    owner: str
    method = "__call__"
    make: Any  # takes the original method, and gives its replacement

    def patch(self, module: ModuleType) -> None:
        owner = getattr(module, self.owner)
        vars(owner)[self.method]  # every class has some `__call__`, if only its type's
        self.wrap(owner, self.method, type(self).make)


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
    module, owner, method, make = "django.core.handlers.base", "BaseHandler", "resolve_request", _django_resolve


INSTRUMENTORS = _Seam.__subclasses__()
