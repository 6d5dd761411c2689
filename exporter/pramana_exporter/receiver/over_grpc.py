"""The OTLP/gRPC service."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

import grpc

from pramana_exporter.otlp.endpoint import GRPC_SERVICE
from pramana_exporter.receiver.ingest import MAX_REQUEST, NO_TOKEN, QUEUED, READ_TIMEOUT, WORKERS, Ingest
from pramana_proto.errors import DamagedError, UnavailableError


def grpc_server(ingest: Ingest) -> grpc.Server:
    def refuse(context: grpc.ServicerContext, code: grpc.StatusCode, message: str, *, wait: bool = False) -> NoReturn:
        ingest.metrics.count_request("grpc", code.name)
        context.abort(grpc.StatusCode.UNAVAILABLE if wait else code, message)

    # Taken as a stream of one message, so that a caller without the token is refused before its message is read.
    def export(messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        headers = dict(context.invocation_metadata())
        if not ingest.admits(str(headers.get("authorization", ""))):
            refuse(context, grpc.StatusCode.UNAUTHENTICATED, NO_TOKEN, wait=QUEUED in headers)
        body = next(messages, None)
        if body is None:  # past the size limit, which gRPC has already answered, or the caller has gone
            refuse(context, grpc.StatusCode.CANCELLED, "no request arrived")
        try:
            with ingest.turn():
                response = ingest.export(body)
        except DamagedError as error:
            refuse(context, grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except UnavailableError as error:
            refuse(context, grpc.StatusCode.UNAVAILABLE, str(error))
        ingest.metrics.count_request("grpc", "OK")
        return response.SerializeToString()

    handler = grpc.method_handlers_generic_handler(
        GRPC_SERVICE, {"Export": grpc.stream_unary_rpc_method_handler(export)}
    )
    options = [
        ("grpc.max_receive_message_length", MAX_REQUEST),
        ("grpc.so_reuseport", 0),  # or a second receiver would share the port without a word
        ("grpc.keepalive_time_ms", READ_TIMEOUT * 1000),  # a caller that has vanished gives its thread back
    ]
    # Calls past the pool wait their turn. A limit on them would answer RESOURCE_EXHAUSTED, which senders do not retry.
    return grpc.server(ThreadPoolExecutor(2 * WORKERS), [handler], options=options)
