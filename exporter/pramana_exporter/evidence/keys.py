"""Makes signing keys."""

from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from pramana_exporter.settings import private_opener
from pramana_proto.errors import UsageError


def key_paths(name: Path) -> tuple[Path, Path]:
    """NAME.key and NAME.pub, also where NAME was typed with either ending."""
    if name.name in ("", ".."):
        raise UsageError(f"--out needs a name for the key, such as {name / 'evidence'}")
    stem = name.stem if name.suffix.lower() in (".key", ".pub") else name.name
    return name.with_name(f"{stem}.key"), name.with_name(f"{stem}.pub")


def make_key(private: Path, public: Path) -> Ed25519PublicKey:
    for path in (private, public):
        if path.exists() or path.is_symlink():
            raise UsageError(f"{path} exists, and a key is never overwritten: choose another name")
    key = Ed25519PrivateKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    with open(private, "xb", opener=private_opener) as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    with public.open("xb") as file:
        file.write(key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    return key.public_key()
