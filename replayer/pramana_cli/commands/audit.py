import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import click

from pramana_cli.options.evidence import PATH, authorities, pubkeys
from pramana_cli.options.selection import current_store
from pramana_cli.output import print_json, print_lines, say
from pramana_exporter.evidence.audit import Audit, audit, read_witness
from pramana_exporter.evidence.removals import Signer
from pramana_proto.checkpoint import Checkpoint
from pramana_proto.errors import UsageError
from pramana_proto.keys import key_id, read_private_key, read_public_keys
from pramana_proto.text import counted, one_line
from pramana_proto.timestamps import read_authorities
from pramana_proto.verify import Trust

_REMOVALS_LISTED = 20


@click.command("audit")
@click.option("--checkpoint", "paths", type=PATH, multiple=True, help="A checkpoint kept elsewhere. May repeat.")
@pubkeys
@authorities
@click.option("--sign-removals", "key_path", metavar="NAME.key", help="Accept the unsigned removals, with this key.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    paths: tuple[Path, ...],
    pubkeys: tuple[str, ...],
    certificates: tuple[Path, ...],
    key_path: str | None,
    as_json: bool,
) -> None:
    """Check every chain in the store, and that nothing a checkpoint saw has since been rewritten or removed."""
    if certificates and not paths:
        raise UsageError("--tsa-cert checks the timestamp of a checkpoint: name one with --checkpoint")
    trust = Trust(read_public_keys(pubkeys), read_authorities(certificates))
    witnesses = [read_witness(path, trust) for path in paths]
    key = None if key_path is None else read_private_key(key_path)
    if key and key_id(key.public_key()) not in trust.keys:
        raise UsageError(f"an audit believes only the keys that it is given: add the --pubkey of {key_path}")
    with current_store() as store:
        signer = key and Signer(store, key)
        found = audit(store, [leaves for _, leaves in witnesses], trust.keys)
        if signer:
            signer.sign(found.unsigned)
            say(*(f"signed: {one.trace_id} {one.reason}" for one in found.unsigned))
            found.unsigned = []
    if found == Audit():
        raise UsageError("the store has nothing to audit: see `pramana trace list` and PRAMANA_STORE")
    checkpoints = [checkpoint for checkpoint, _ in witnesses]
    if as_json:
        removed = [{"id": one.trace_id, "reason": one.reason, "time": _time(one.time)} for one in found.removed]
        counts = {"traces": found.traces, "records": found.records, "witnessed": found.witnessed}
        result = {"valid": found.valid, **counts, "faults": _faults(found), "removed": removed}
        print_json(result | {"imported_withheld": found.imported_withheld, "checkpoints": checkpoints})
    else:
        print_lines(one_line(line, 1000) for line in _lines(found, checkpoints, keyed=bool(trust.keys)))
    if not found.valid:
        sys.exit(1)


def _faults(found: Audit) -> list[str]:
    unsigned = (f"trace {one.trace_id}: {one.reason}, and no key that you gave signed that" for one in found.unsigned)
    return [*found.faults, *unsigned]


def _lines(found: Audit, checkpoints: list[Checkpoint], *, keyed: bool) -> Iterator[str]:
    faults = _faults(found)
    verdict = f"FAILED: {counted(len(faults), 'fault')} in" if faults else "OK:"
    yield f"{verdict} {counted(found.traces, 'trace')}, {counted(found.records, 'record')} checked"
    yield from (f"  {fault}" for fault in faults)
    if found.unsigned:
        yield "if you meant each of those removals, run this again with --sign-removals NAME.key"
    for one in checkpoints:
        yield f"against the checkpoint {one.root}, " + (
            f"timestamped at {one.timestamp}" if one.timestamp else f"signed at {one.signed_at}"
        )
    if checkpoints:
        yield f"{counted(found.witnessed, 'trace')} existed then"
    else:
        yield "no --checkpoint was given, so a store that was rewritten as a whole would pass"
    if ids := found.imported_withheld:
        yield f"{counted(len(ids), 'trace')} imported with payloads withheld:"
        yield from (f"  {trace_id}" for trace_id in ids[:_REMOVALS_LISTED])
    if found.removed:
        yield f"{counted(len(found.removed), 'trace')} removed (--json lists all):"
        yield from (f"  {one.trace_id} {one.reason} at {_time(one.time)}" for one in found.removed[-_REMOVALS_LISTED:])
        if not keyed:
            yield "no --pubkey was given, so it was not checked who removed them"


def _time(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds // 10**9, UTC).isoformat()
