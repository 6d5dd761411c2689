"""Tells the formats of evidence apart."""

from codecs import BOM_UTF8
from typing import IO, Any

from pramana_proto import checkpoint
from pramana_proto.bundle import MAGIC
from pramana_proto.documents import MAX_DOCUMENT, load
from pramana_proto.errors import DamagedError, UsageError
from pramana_proto.limits import MIB
from pramana_proto.verify.bundles import verify_bundle
from pramana_proto.verify.decisions import verify_decision
from pramana_proto.verify.findings import Findings, Trust
from pramana_proto.verify.json_bundles import verify_json_bundle


def verify(file: IO[bytes], trust: Trust) -> Findings:
    """Evidence that does not hold is a finding. Only the caller's mistakes and newer formats are errors."""
    if not file.seekable():
        raise UsageError("evidence is read twice, so it cannot come from a pipe: save it to a file")
    try:
        if file.read(len(MAGIC)) == MAGIC:
            return verify_bundle(file, trust)
        document = read_document(file)
        if "vdr_version" in document:
            return verify_decision(document, trust)
        if "artifact_type" in document:
            return verify_json_bundle(document, trust)
        if "envelope" in document:
            found, _ = checkpoint.check_file(document, trust.signers(), trust.authorities)
            return Findings("checkpoint", "checkpoint", "", found.key_id, found.signed_at, found.root, checkpoint=found)
        raise DamagedError("it is JSON, but no bundle, checkpoint or decision record")
    except DamagedError as error:
        return Findings(reason=str(error))


def read_document(file: IO[bytes]) -> dict[str, Any]:
    size = file.seek(0, 2)
    file.seek(0)
    if not file.read(4096).removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
        raise DamagedError("it does not begin as a bundle or a JSON object does" if size else "the file is empty")
    if size > MAX_DOCUMENT:
        raise DamagedError(f"it is past the limit of {MAX_DOCUMENT // MIB} MiB for evidence in JSON")
    file.seek(0)
    return load(file.read(), "the file")
