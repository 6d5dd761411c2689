"""The Verifiable Decision Record v0 (specification by Determs, CC BY 4.0), in its profile for AI agent actions."""

from hashlib import sha256
from typing import Any

import rfc8785

from pramana_proto.documents import field
from pramana_proto.errors import DamagedError

VERSION, PROFILE, ALGORITHM = "0", "ai.agent.action", "sha-256"


def record(subject: dict[str, Any], producer: dict[str, Any]) -> dict[str, Any]:
    receipt = {"alg": ALGORITHM, **digests(subject)}
    return {"vdr_version": VERSION, "profile": PROFILE, "subject": subject, "receipt": receipt, "producer": producer}


def digests(subject: dict[str, Any]) -> dict[str, str]:
    """The four digests of a subject, which must have what the profile requires."""
    _require(subject)
    covered = {
        "subject_digest": subject,
        "record_digest": {"vdr_version": VERSION, "profile": PROFILE, "subject": subject},
        "input_digest": {name: subject.get(name) for name in ("model", "params", "input")},
        "output_digest": subject["output"],
    }
    try:
        return {name: sha256(rfc8785.dumps(part)).hexdigest() for name, part in covered.items()}
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"the subject has no RFC 8785 form: {error}") from error


def _require(subject: dict[str, Any]) -> None:
    for name in ("agent_id", "action_id", "occurred_at_unix_ms"):
        field(subject, name, str)
    for name in ("provider", "name"):
        field(field(subject, "model", dict), name, str)
    if not field(field(subject, "input", dict), "messages", list):
        raise DamagedError("the subject has no input message")
    output = field(subject, "output", dict)
    if output.get("content") is None and output.get("tool_calls") is None:
        raise DamagedError("the subject's output has neither content nor tool calls")
