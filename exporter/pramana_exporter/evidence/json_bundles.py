"""Exports the `pramana-json` format: one event for each record, chained afresh in that format's own way."""

from collections.abc import Iterable
from typing import IO, Any

import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pramana_exporter.evidence.excerpt import Excerpt
from pramana_exporter.evidence.witnessed import Checked
from pramana_proto import pramana_json
from pramana_proto.documents import MAX_DOCUMENT, compact, to_base64
from pramana_proto.errors import UsageError
from pramana_proto.limits import MIB
from pramana_proto.merkle import Tree
from pramana_proto.words import Event, Form

TENANT = "local"
_IN_THE_EVENT = {"trace_id", "seq", "prev", "time_ns", "digest", "marks"}


def write_run(file: IO[bytes], part: Excerpt, key: Ed25519PrivateKey) -> None:
    """Written as it is read: first the blobs, then the events, then what is signed."""
    file.write(compact(pramana_json.RUN).removesuffix(b"}") + b',\n"blobs":{')
    refs, written = {}, set[str]()
    for item in part.read():
        if item.payload is not None:
            blob = _blob(item.payload, item.record.form)
            ref = refs[item.record.seq] = pramana_json.digest(blob)
            if ref not in written:
                _write(file, b'%b\n"%b":%b' % (b"," if written else b"", ref.encode(), compact(blob)))
                written.add(ref)
    file.write(b'},\n"events":[')
    hashes, head = list[bytes](), ""
    for item in part.read():
        event = _event(item, refs.get(item.record.seq, ""), head)
        head = event["this_hash"] = pramana_json.event_hash(event)
        _write(file, b"%b\n%b" % (b"," if hashes else b"", compact(event)))
        hashes.append(bytes.fromhex(head))
    span = {"trace_id": part.source.id, "from_seq": part.first, "to_seq": part.stop - 1}
    signed = {"tenant_id": TENANT, **span, "merkle_root": Tree(hashes).root().hex()}
    signature = key.sign(pramana_json.run_message(signed))
    _write(file, b"],\n%b\n" % compact(signed | {"signature_hex": signature.hex()}).removeprefix(b"{"))


def write_comparison(file: IO[bytes], documents: Iterable[dict[str, Any]], key: Ed25519PrivateKey) -> None:
    summary, *traces = documents
    renamed = {"id": "comparison_id", "counts": "bucket_counts"}
    about = {renamed.get(name, name): value for name, value in summary.items()}
    bundle = {**pramana_json.COMPARISON, "tenant_id": TENANT, **about, "traces": traces}
    content = pramana_json.content_hash(bundle)
    bundle |= {"content_hash": content, "signature_hex": key.sign(bytes.fromhex(content)).hex()}
    _write(file, compact(bundle) + b"\n")


def _write(file: IO[bytes], data: bytes) -> None:
    if file.tell() + len(data) > MAX_DOCUMENT:
        raise UsageError(f"this is past the {MAX_DOCUMENT // MIB} MiB limit of pramana-json: use --format bundle")
    file.write(data)


def _event(item: Checked, ref: str, prev: str) -> dict[str, Any]:
    record = item.record
    attrs = {
        field.name: value if isinstance(value, str) else " ".join(value) if field.name == "credentials" else str(value)
        for field, value in record.ListFields()
        if field.name not in _IN_THE_EVENT
    }
    attrs["record_hash"] = item.hash.hex()
    if item.withheld:
        attrs["withheld"] = "true"
    kind = f"{record.kind}_{record.event}" if record.event in (Event.START, Event.END) else record.event
    return {
        "event_id": f"{record.trace_id}:{record.seq}",
        "tenant_id": TENANT,
        "trace_id": record.trace_id,
        "agent_id": record.agent,
        "call_site_id": f"{record.module}:{record.function}" if record.function else "",
        "logical_seq": str(record.seq),
        "kind": pramana_json.GAP if record.event == Event.GAP else kind.upper(),
        "input_hash": record.digest.hex(),  # salted, so that a withheld payload cannot be guessed from it
        "ts_wall_ns": str(record.time_ns),
        "attrs": attrs,
        "prev_hash": prev,
        **({"payload_ref": ref} if ref else {}),
    }


def _blob(payload: bytes, form: str) -> dict[str, Any]:
    """A body stays text, since parsing it could change its numbers."""
    head, _, body = payload.partition(b"\n") if form == Form.HTTP else (payload, b"", b"")
    try:
        parsed = orjson.loads(head)
        return {"http": parsed, "body": body.decode()} if form == Form.HTTP else {"value": parsed}
    except ValueError:
        return {"base64": to_base64(payload)}
