"""Asks an RFC 3161 authority for a timestamp. It is sent a digest and nothing else."""

import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

from rfc3161_client import HashAlgorithm, PKIStatus, TimestampRequestBuilder, decode_timestamp_response

from pramana_proto.errors import UnavailableError, UsageError

_SECONDS = 20
_LARGEST = 1 << 16


def timestamp(url: str, message: bytes) -> bytes:
    """The authority's response. Whether to trust the authority is for a verifier to decide."""
    url = url.strip()
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise UsageError("--tsa must be the http:// or https:// address of a timestamp authority, with no password")
    query = TimestampRequestBuilder().data(message).hash_algorithm(HashAlgorithm.SHA256).build()
    request = urllib.request.Request(url, query.as_bytes(), {"Content-Type": "application/timestamp-query"})
    failed = f"the timestamp authority at {parts.netloc} {{}}, so no checkpoint was made"
    try:
        with urllib.request.urlopen(request, timeout=_SECONDS) as reply:
            response: bytes = reply.read(_LARGEST)
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(error, HTTPError):
            error.close()  # it is an open response too
        raise UnavailableError(failed.format(f"failed ({error})")) from error
    try:
        decoded = decode_timestamp_response(response)
        if decoded.status != PKIStatus.GRANTED:
            raise UnavailableError(failed.format("refused"))
        seen = decoded.tst_info
        if (seen.nonce, seen.message_imprint.message) != (query.nonce, query.message_imprint.message):
            raise UnavailableError(failed.format("answered another request"))
    except ValueError as error:
        raise UnavailableError(failed.format("did not answer with a timestamp")) from error
    return response
