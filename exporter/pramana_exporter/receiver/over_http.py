"""The OTLP/HTTP service, with health, metrics and the published keys."""

import asyncio
import gzip
import zlib
from base64 import b64encode
from codecs import BOM_UTF8
from io import BytesIO

import orjson
from google.protobuf import json_format
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from pramana_exporter.otlp.endpoint import PROTOBUF, TRACES_PATH
from pramana_exporter.receiver.ingest import MAX_REQUEST, NO_TOKEN, QUEUED, READ_TIMEOUT, Ingest
from pramana_proto.errors import DamagedError, UnavailableError
from pramana_proto.framing import Prefixes
from pramana_proto.keys import WELL_KNOWN_PATH
from pramana_proto.limits import MIB

JSON = "application/json"
_MOST_BUFFERED = 2 * MAX_REQUEST  # over all requests that wait their turn
_TOO_LARGE = f"the request is over the limit of {MAX_REQUEST // MIB} MiB"
_STATUS_MESSAGE = Prefixes(2)
_RETRY = {"retry-after": "1"}
_MENDABLE = (401, 403, 404, 405, 415)
_IDS = ("traceId", "spanId", "parentSpanId")


def http_app(ingest: Ingest, key_set: bytes | None) -> Starlette:
    service = _Service(ingest)
    routes = [
        Route(TRACES_PATH, service.export, methods=["POST"]),
        Route("/healthz", service.health),
        Route("/metrics", service.metrics),
    ]
    if key_set:
        routes.append(Route(WELL_KNOWN_PATH, Response(key_set, media_type=JSON), methods=["GET"]))
    return Starlette(routes=routes, exception_handlers={HTTPException: service.refusal})


class _Service:
    def __init__(self, ingest: Ingest) -> None:
        self._ingest = ingest
        self._buffered = 0

    async def export(self, request: Request) -> Response:
        self._admit(request)
        form, encoding = _form(request), request.headers.get("content-encoding", "").strip().lower()
        if form not in (PROTOBUF, JSON):
            raise HTTPException(415, f"the content type must be {PROTOBUF} or {JSON}")
        if encoding not in ("", "identity", "gzip"):
            raise HTTPException(415, "the content encoding must be gzip, or none")
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST:
            raise HTTPException(413, _TOO_LARGE)
        body = BytesIO()
        try:
            await self._read(request, body)
            answer = await run_in_threadpool(self._export, body.getvalue(), form, encoding)
        finally:
            self._buffered -= body.tell()
        self._ingest.metrics.count_request("http", 200)
        return Response(answer, media_type=form)

    def health(self, request: Request) -> Response:
        try:
            self._ingest.check()
        except UnavailableError as error:
            return PlainTextResponse(f"{error}\n", 503)
        return PlainTextResponse("ok\n")

    async def metrics(self, request: Request) -> Response:
        self._admit(request)
        return Response(self._ingest.metrics.text(), media_type="text/plain; version=0.0.4")

    async def refusal(self, request: Request, error: Exception) -> Response:
        """A google.rpc.Status, in the request's own form."""
        assert isinstance(error, HTTPException)
        queued = QUEUED in request.headers
        if queued or request.scope["path"] == TRACES_PATH:
            self._ingest.metrics.count_request("http", error.status_code)
        if _form(request) == PROTOBUF:
            body, form = _STATUS_MESSAGE.frame(error.detail.encode()), PROTOBUF
        else:
            body, form = orjson.dumps({"message": error.detail}), JSON
        if queued and error.status_code in _MENDABLE:
            return Response(body, 503, _RETRY, form)
        return Response(body, error.status_code, error.headers, form)

    def _admit(self, request: Request) -> None:
        if not self._ingest.admits(request.headers.get("authorization", "")):
            raise HTTPException(401, NO_TOKEN, {"www-authenticate": "Bearer"})
        if "origin" in request.headers and not self._ingest.has_token:
            raise HTTPException(403, "a receiver without a token takes nothing from web pages")

    async def _read(self, request: Request, body: BytesIO) -> None:
        try:
            async with asyncio.timeout(READ_TIMEOUT):
                async for piece in request.stream():
                    self._buffered += body.write(piece)
                    if body.tell() > MAX_REQUEST:
                        raise HTTPException(413, _TOO_LARGE)
                    if self._buffered > _MOST_BUFFERED:
                        raise HTTPException(503, "the receiver is busy: try again", _RETRY)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(503, "the body did not arrive in time: try again", _RETRY) from None

    def _export(self, body: bytes, form: str, encoding: str) -> bytes:
        try:
            with self._ingest.turn():
                body = _gunzip(body) if encoding == "gzip" else body
                response = self._ingest.export(_from_json(body) if form == JSON else body)
        except DamagedError as error:
            raise HTTPException(400, str(error)) from None
        except UnavailableError as error:
            raise HTTPException(503, str(error), _RETRY) from None
        return orjson.dumps(json_format.MessageToDict(response)) if form == JSON else response.SerializeToString()


def _form(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _gunzip(body: bytes) -> bytes:
    try:
        whole = gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_REQUEST + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DamagedError("the body is not whole gzip data") from error
    if len(whole) > MAX_REQUEST:
        raise HTTPException(413, f"{_TOO_LARGE} once decompressed")
    return whole


def _from_json(body: bytes) -> bytes:
    """OTLP's JSON is protobuf's, except that ids are in hex."""
    try:
        tree = orjson.loads(body.removeprefix(BOM_UTF8))
        for resource in tree.get("resourceSpans") or ():
            for scope in resource.get("scopeSpans") or ():
                for span in scope.get("spans") or ():
                    for holder in (span, *(span.get("links") or ())):
                        holder |= {
                            key: b64encode(bytes.fromhex(holder[key])).decode() for key in _IDS if holder.get(key)
                        }
        return json_format.ParseDict(tree, TracesData(), ignore_unknown_fields=True).SerializeToString()
    except (ValueError, TypeError, AttributeError, json_format.Error) as error:
        raise DamagedError("the body is not an ExportTraceServiceRequest in JSON") from error
