"""The --key of `trace delete`, `trace erase` and `prune`."""

from collections.abc import Sequence

from pramana_cli.output import say
from pramana_exporter.evidence.removals import Removal, Signer
from pramana_exporter.store import Store
from pramana_proto.keys import read_private_key


def signer_of(store: Store, key_path: str | None) -> Signer | None:
    """Before anything is removed, so that a bad key changes nothing."""
    return None if key_path is None else Signer(store, read_private_key(key_path))


def sign(store: Store, signer: Signer | None, ids: Sequence[str], reason: str) -> None:
    if signer:
        signer.sign(Removal(trace_id, reason) for trace_id in ids)
    elif ids and store.database.query("SELECT 1 FROM checkpoints LIMIT 1"):
        remedy = "pramana audit --pubkey NAME.pub --sign-removals NAME.key"
        say(f"no --key was given, so an audit may fail on this until you run `{remedy}`")
