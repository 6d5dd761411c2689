"""Ed25519 keys, and the key set that publishes the public ones: a JSON Web Key Set (RFC 7517, RFC 8037)."""

import base64
import json
import os
import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from pramana_proto.errors import DamagedError, UsageError
from pramana_proto.limits import MIB

WELL_KNOWN_PATH = "/.well-known/pramana-keys.json"
_HEX_KEY = re.compile("(?:0x)?([0-9a-f]{64})", re.IGNORECASE)
_PEM = re.compile("-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----", re.DOTALL)

KeySet = Mapping[str, Ed25519PublicKey]  # by key id


class UntrustedError(DamagedError):
    """No key that the caller gave made the signature."""


def key_id(key: Ed25519PublicKey) -> str:
    return sha256(key.public_bytes_raw()).hexdigest()


def signs(key: Ed25519PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True


def read_private_key(path: Path | str) -> Ed25519PrivateKey:
    text = _text(path)
    if "PUBLIC KEY" in text and "PRIVATE KEY" not in text:
        raise UsageError(f"{path} is a public key: signing needs the private one, NAME.key")
    try:
        key = load_pem_private_key(text.encode(), password=None)
    except TypeError:
        raise UsageError(f"{path} is encrypted: pass it decrypted, as in --key <(openssl pkey -in {path})") from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError(f"{path} is not an Ed25519 private key in PEM: make one with `pramana keys init --out NAME`")
    return key


def read_public_keys(sources: Iterable[Path | str]) -> KeySet:
    """Each source is a file (PEM, a key set, or a raw key in hex), or a raw key in hex itself."""
    return {key_id(key): key for source in sources for key in _public_keys(source)}


def key_set(keys: KeySet) -> bytes:
    """The document to publish at `WELL_KNOWN_PATH`. It can hold nothing private, whatever the keys were read from."""
    listed = [
        {"kty": "OKP", "crv": "Ed25519", "use": "sig", "kid": name, "x": _unpadded(key.public_bytes_raw())}
        for name, key in keys.items()
    ]
    return json.dumps({"keys": listed}, indent=2).encode() + b"\n"


def _public_keys(source: Path | str) -> list[Ed25519PublicKey]:
    if "://" in str(source):
        raise UsageError(f"{source} is an address, and keys are read offline: download it and name the file")
    text = (str(source) if _HEX_KEY.fullmatch(str(source).strip()) else _text(source)).strip()
    if "PRIVATE KEY" in text:
        raise UsageError(f"{source} is a private key: keep it secret, and give the public one, NAME.pub")
    found: list[object]
    try:
        if raw := _HEX_KEY.fullmatch(text):
            found = [Ed25519PublicKey.from_public_bytes(bytes.fromhex(raw[1]))]
        elif text.startswith("{"):
            listed = [key["x"] for key in json.loads(text)["keys"] if key.get("crv") == "Ed25519"]
            found = [Ed25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(x + "==")) for x in listed]
        else:
            found = [load_pem_public_key(block.encode()) for block in _PEM.findall(text)]
    except json.JSONDecodeError as error:
        raise UsageError(f"{source} holds no Ed25519 public key, being invalid JSON: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, UnsupportedAlgorithm):
        found = []
    if keys := [key for key in found if isinstance(key, Ed25519PublicKey)]:
        return keys
    raise UsageError(f"{source} holds no Ed25519 public key: give NAME.pub or a key set")


def _text(path: Path | str) -> str:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MIB + 1)
    except OSError as error:
        raise UsageError(f"cannot read the key {path}: {error.strerror}") from error
    if len(text) > MIB:
        raise UsageError(f"{path} is past the limit of 1 MiB for a key file")
    return text


def _unpadded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
