"""The web application: its addresses, and how it reports errors. It only reads."""

from collections.abc import Callable
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from pramana_cli.web import comparison_pages, trace_pages
from pramana_cli.web.guard import Guard
from pramana_cli.web.rendering import render
from pramana_cli.web.visit import Visit
from pramana_exporter.store import Store
from pramana_proto.errors import PramanaError, UnavailableError, UsageError

PAGES: dict[str, Callable[..., Response]] = {
    "/": trace_pages.search,
    "/traces/{ref}": trace_pages.decisions,
    "/traces/{ref}/conversation": trace_pages.conversation,
    "/traces/{ref}/timeline": trace_pages.lanes,
    "/traces/{ref}/agents": trace_pages.agents,
    "/traces/{ref}/steps/{number}": trace_pages.step,
    "/comparisons": comparison_pages.listing,
    "/comparisons/{ref}": comparison_pages.comparison,
    "/comparisons/{ref}/{trace_id}": comparison_pages.compared_trace,
}


def application(open_store: Callable[[], Store], token: str) -> ASGIApp:
    root = f"/{token}"

    def route(path: str, page: Callable[..., Response]) -> Route:
        # A connection for each request: they run on several threads, and the store may not exist yet.
        def endpoint(request: Request) -> Response:
            with open_store() as store:
                return page(Visit(store, root, request.query_params), **request.path_params)

        return Route(root + path, endpoint, methods=["GET"])

    def problem(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, message, headers = error.status_code, error.detail, error.headers
        else:
            status = 400 if isinstance(error, UsageError) else 503 if isinstance(error, UnavailableError) else 500
            message, headers = str(error), None
        page = render("problem.html", root=root, status=status, title=HTTPStatus(status).phrase, message=message)
        return HTMLResponse(page, status, headers)

    routes = [route(path, page) for path, page in PAGES.items()]
    return Guard(Starlette(routes=routes, exception_handlers={HTTPException: problem, PramanaError: problem}), token)
