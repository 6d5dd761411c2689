"""Verifies a Verifiable Decision Record, which has digests and no signature."""

from typing import Any

from pramana_proto import vdr
from pramana_proto.documents import field
from pramana_proto.errors import DamagedError, FormatTooNewError
from pramana_proto.verify.findings import Findings, Trust

_REQUIRED = ("subject_digest", "record_digest")


def verify_decision(record: dict[str, Any], trust: Trust) -> Findings:
    # Otherwise anyone could swap signed evidence for a record of their own making, and it would pass.
    if trust.keys or trust.authorities:
        raise DamagedError("a decision record is not signed, by your key or any other: check it without --pubkey")
    if (version := field(record, "vdr_version", str)) != vdr.VERSION:
        raise FormatTooNewError(f"the record has VDR version {version}, and this release reads {vdr.VERSION}")
    receipt = field(record, "receipt", dict)
    if record.get("profile") != vdr.PROFILE or receipt.get("alg") != vdr.ALGORITHM:
        raise DamagedError(f"it is not a record of the profile {vdr.PROFILE} with {vdr.ALGORITHM} digests")
    computed = vdr.digests(field(record, "subject", dict))
    results = {
        name: "ok" if receipt.get(name) == digest else "mismatch" if name in receipt or name in _REQUIRED else "absent"
        for name, digest in computed.items()
    }
    wrong = [name for name, result in results.items() if result == "mismatch"]
    uncovered = record.keys() - {"vdr_version", "profile", "subject", "receipt"}
    uncovered |= {f"receipt.{name}" for name in receipt.keys() - {"alg", *computed}}
    reason = f"the subject does not match its {', '.join(wrong)}" if wrong else ""
    digest = computed["record_digest"]
    return Findings("vdr", "decision", reason, digest=digest, digests=results, uncovered=sorted(uncovered))
