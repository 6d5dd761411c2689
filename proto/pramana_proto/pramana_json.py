"""What is hashed and signed in the JSON bundles that `pramana-verify` 0.0.8 reads."""

from hashlib import sha256
from typing import Any

from pramana_proto.documents import compact

RUN: dict[str, Any] = {"artifact_type": "production_run", "format_version": 2}
COMPARISON: dict[str, Any] = {"artifact_type": "model_diff_comparison", "format_version": 3}
SIGNED_OF_RUN = ("tenant_id", "trace_id", "from_seq", "to_seq", "merkle_root")
GAP = "CAPTURE_GAP"


def digest(document: Any) -> str:
    return sha256(compact(document)).hexdigest()


def event_hash(event: dict[str, Any]) -> str:
    return _digest_without(event, "this_hash")


def content_hash(comparison: dict[str, Any]) -> str:
    return _digest_without(comparison, "content_hash", "signature_hex", "signer_public_key_hex")


def run_message(run: dict[str, Any]) -> bytes:
    return compact({name: run.get(name) for name in SIGNED_OF_RUN})


def _digest_without(document: dict[str, Any], *names: str) -> str:
    return digest({name: value for name, value in document.items() if name not in names})
