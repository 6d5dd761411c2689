"""Checks RFC 3161 timestamps. Their library loads on use, since the one-file verifier does not require it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pramana_proto.errors import DamagedError, UsageError

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

Authorities = Sequence["Certificate"]


def read_authorities(paths: Iterable[Path]) -> Authorities:
    """The certificates that the caller trusts to vouch for a time."""
    found: list[Certificate] = []
    for path in paths:
        from cryptography import x509

        data = path.read_bytes()
        try:
            found += (
                x509.load_pem_x509_certificates(data) if b"-----" in data else [x509.load_der_x509_certificate(data)]
            )
        except ValueError:
            raise UsageError(f"{path} holds no X.509 certificate") from None
    return found


def check(response: bytes, message: bytes, authorities: Authorities) -> str:
    """The time at which one of the authorities saw the message."""
    if not response:
        raise DamagedError("the checkpoint has no timestamp, and --tsa-cert demands one")
    try:
        from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response
    except ImportError:
        raise UsageError("checking a timestamp needs one more library: pip install rfc3161-client") from None
    try:
        decoded = decode_timestamp_response(response)
        VerifierBuilder(roots=list(authorities)).build().verify_message(decoded, message)
        return decoded.tst_info.gen_time.isoformat(timespec="seconds")
    except (VerificationError, ValueError) as error:
        raise DamagedError(f"the checkpoint's timestamp does not verify: {error}") from error
