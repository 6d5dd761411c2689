"""What is signed: an in-toto statement in a DSSE envelope."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pramana_proto.documents import compact, field, from_base64, from_hex, load, to_base64
from pramana_proto.errors import DamagedError
from pramana_proto.keys import KeySet, UntrustedError, key_id, signs

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"


@dataclass(frozen=True, slots=True)
class Statement:
    """A statement whose signature has been checked."""

    predicate_type: str
    digest: bytes  # of its one subject
    predicate: dict[str, Any]
    signed_at: str  # by the signer's own clock
    key_id: str

    def is_about(self, artifact: str) -> bool:
        return self.predicate_type == _predicate_type(artifact)


def sign(key: Ed25519PrivateKey, artifact: str, digest: bytes, **predicate: Any) -> bytes:
    """The envelope of a statement that `digest` identifies an artifact of this type."""
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": artifact, "digest": {"sha256": digest.hex()}}],
        "predicateType": _predicate_type(artifact),
        "predicate": {"signed_at": datetime.now(UTC).isoformat(timespec="seconds"), **predicate},
    }
    payload = compact(statement)
    return _envelope(payload, key_id(key.public_key()), key.sign(_encoded(payload)))


def open_envelope(envelope: bytes, keys: KeySet) -> Statement:
    document = load(envelope, "the signature's envelope")
    payload = from_base64(field(document, "payload", str), "the signed statement")
    [signed, *_] = field(document, "signatures", list) or [None]
    signer = from_hex(field(signed, "keyid", str), "the key id").hex()
    signature = from_base64(field(signed, "sig", str), "the signature")
    # An envelope has one spelling, or the bytes around the payload could change unnoticed.
    if envelope != _envelope(payload, signer, signature):
        raise DamagedError("the signature's envelope has been altered")
    if signer not in keys:
        raise UntrustedError(f"it is not signed by a key that you gave: it names the key {signer[:64]}")
    if not signs(keys[signer], signature, _encoded(payload)):
        raise DamagedError("the signature does not match its statement")

    statement = load(payload, "the signed statement")
    subjects, predicate = field(statement, "subject", list), field(statement, "predicate", dict)
    if statement.get("_type") != STATEMENT_TYPE or len(subjects) != 1:
        raise DamagedError("what is signed is not an in-toto statement about one subject")
    digest = from_hex(field(subjects[0], "digest", dict).get("sha256"), "the signed digest")
    return Statement(
        field(statement, "predicateType", str), digest, predicate, field(predicate, "signed_at", str), signer
    )


def _predicate_type(artifact: str) -> str:
    return f"urn:pramana:{artifact}:v1"


def _envelope(payload: bytes, signer: str, signature: bytes) -> bytes:
    signatures = [{"keyid": signer, "sig": to_base64(signature)}]
    return compact({"payloadType": PAYLOAD_TYPE, "payload": to_base64(payload), "signatures": signatures})


def _encoded(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
