"""The offline verifier, `pramana-verify`. It uses no network, and trusts only the keys that its caller gives."""

from pramana_proto.verify.command import main
from pramana_proto.verify.files import verify
from pramana_proto.verify.findings import Findings, Trust

__all__ = ["Findings", "Trust", "main", "verify"]
