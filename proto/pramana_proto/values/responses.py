"""Requests and responses of httpx, httpx2 and requests, as tools return or raise them. No credential is kept."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from pramana_proto.credential_names import is_credential
from pramana_proto.origin import package_of
from pramana_proto.values.recipes import library

_HEADERS = re.compile(
    r"content-(type|language|disposition|range)|date|etag|last-modified|link|location|allow|age|expires|cache-control"
    r"|retry-after(-ms)?|(\w+-)?request-id|(\w+-)?rate-?limit.*|x-total.*|x-(next-|prev-|per-)?page"
)
_URL = re.compile(r"[^\s<>]*[?@][^\s<>]*")


def describe_request(request: Any) -> Any:
    return {"library": _library_of(request), "method": request.method, "url": without_credentials(str(request.url))}


def describe_response(response: Any) -> Any:
    state = vars(response)
    if not isinstance(state.get("_content"), bytes):
        return NotImplemented  # reading it would take it from the agent
    headers = {name.lower(): value for name, value in response.headers.items() if _HEADERS.fullmatch(name.lower())}
    try:
        elapsed = response.elapsed
    except RuntimeError:  # it was not sent
        elapsed = None
    return {
        "library": _library_of(response),
        "status": response.status_code,
        "reason": getattr(response, "reason_phrase", None) or state.get("reason"),
        "headers": {name: _URL.sub(lambda url: without_credentials(url[0]), text) for name, text in headers.items()},
        "body": state["_content"],
        "encoding": state.get("_encoding", state.get("encoding")),
        "url": without_credentials(state.get("url") or ""),
        "request": _request_of(response),
        "elapsed": elapsed,
    }


def credentials_in(message: Any) -> Iterator[str]:
    """To be masked elsewhere in the payload too: an error's text repeats the URL, and a body may echo a header."""
    for part in filter(lambda part: part is not None, (message, _request_of(message))):
        url = urlsplit(str(vars(part).get("url") or ""))
        yield unquote(url.password or "")
        yield from (value for name, value in parse_qsl(url.query) if is_credential(name))
        for name, value in (part.headers or {}).items():
            if isinstance(value, str) and is_credential(name) and "cookie" not in name.lower():
                yield value.rpartition(" ")[2]


def rebuild_request(described: Any) -> Any:
    library = _imported(described["library"])
    if library.__name__ != "requests":
        return library.Request(described["method"], described["url"])
    request = library.PreparedRequest()
    request.method, request.url = described["method"], described["url"]
    request.prepare_headers({})
    return request


def rebuild_response(described: Any) -> Any:
    library, request = _imported(described["library"]), described["request"]
    if library.__name__ == "requests":
        response = library.Response()
        response.status_code, response.reason, response.url = described["status"], described["reason"], described["url"]
        response._content, response._content_consumed, response.request = described["body"], True, request
        response.headers.update(described["headers"])
    else:
        extensions = {"reason_phrase": (described["reason"] or "").encode()}
        response = library.Response(described["status"], content=described["body"], extensions=extensions)
        response.headers, response._request = library.Headers(described["headers"]), request
    if described["encoding"]:
        response.encoding = described["encoding"]
    if described["elapsed"] is not None:
        response.elapsed = described["elapsed"]
    return response


def _request_of(message: Any) -> Any:
    return vars(message).get("_request", vars(message).get("request"))


def _library_of(message: Any) -> str:
    return package_of(str(type(message).__module__))


def _imported(name: str) -> Any:
    if name not in ("httpx", "httpx2", "requests"):
        raise LookupError(f"{name} is no HTTP library")
    return library(name)


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    fields = parse_qsl(parts.query, keep_blank_values=True)
    kept = [(name, value) for name, value in fields if not is_credential(name)]
    query = parts.query if kept == fields else urlencode(kept)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()
