"""Verifies the `pramana-json` format. Its signature leaves room for unsigned fields, and those are refused."""

from typing import Any

from pramana_proto import pramana_json
from pramana_proto.documents import field, from_hex
from pramana_proto.errors import DamagedError, FormatTooNewError
from pramana_proto.keys import UntrustedError, signs
from pramana_proto.merkle import Tree
from pramana_proto.verify.findings import GAPS_LISTED, Findings, Range, Trust

_FORMAT = "pramana-json"
_SIGNER = "signer_public_key_hex"
_RUN_FIELDS = {*pramana_json.RUN, *pramana_json.SIGNED_OF_RUN, "events", "blobs", "signature_hex", _SIGNER}


def verify_json_bundle(bundle: dict[str, Any], trust: Trust) -> Findings:
    if trust.authorities:
        raise DamagedError("this format carries no timestamp, and --tsa-cert demands one")
    declared = {
        "artifact_type": field(bundle, "artifact_type", str),
        "format_version": field(bundle, "format_version", int),
    }
    if declared == pramana_json.RUN:
        return _run(bundle, trust)
    if declared == pramana_json.COMPARISON:
        return _comparison(bundle, trust)
    what = "a {artifact_type} of format version {format_version}".format_map(declared)
    if bundle["format_version"] > pramana_json.COMPARISON["format_version"]:
        raise FormatTooNewError(f"this release cannot read {what}: upgrade pramana-otel")
    raise DamagedError(f"there is no such thing as {what}")


def _signer(bundle: dict[str, Any], message: bytes, trust: Trust) -> str:
    signature = from_hex(bundle.get("signature_hex"), "the signature")
    for name, key in trust.signers().items():
        if signs(key, signature, message):
            if _SIGNER in bundle and bundle[_SIGNER] != key.public_bytes_raw().hex():
                raise DamagedError(f"the unsigned field {_SIGNER} names a key that did not sign it")
            return name
    raise UntrustedError("it is not signed by a key that you gave, or what was signed has changed")


def _run(bundle: dict[str, Any], trust: Trust) -> Findings:
    if added := bundle.keys() - _RUN_FIELDS:
        raise DamagedError(f"the signature does not cover the field {min(added)!r}")
    signer = _signer(bundle, pramana_json.run_message(bundle), trust)
    events, blobs = field(bundle, "events", list), field(bundle, "blobs", dict)
    head, referred = "", set()
    for index, event in enumerate(events):
        if field(event, "prev_hash", str) != head:
            raise DamagedError(f"event {index} does not follow the one before it")
        head = pramana_json.event_hash(event)
        if event.get("this_hash") != head:
            raise DamagedError(f"event {index} does not match its hash")
        if event.get("payload_ref") and (ref := field(event, "payload_ref", str)) not in referred:
            if ref not in blobs or pramana_json.digest(blobs[ref]) != ref:
                raise DamagedError(f"the payload of event {index} is missing or does not match its hash")
            referred.add(ref)
    if Tree(bytes.fromhex(event["this_hash"]) for event in events).root().hex() != bundle["merkle_root"]:
        raise DamagedError("the events are not the ones that were signed")
    if added := blobs.keys() - referred:
        raise DamagedError(f"the signature does not cover the blob {min(added)!r}")
    return Findings(_FORMAT, "run", key_id=signer, digest=bundle["merkle_root"], traces=[_range(bundle, events)])


def _range(bundle: dict[str, Any], events: list[dict[str, Any]]) -> Range:
    """Other producers have one event for each step, and do not say where a trace ends."""
    attrs: list[Any] = [event["attrs"] if isinstance(event.get("attrs"), dict) else {} for event in events]
    gaps = [index for index, event in enumerate(events) if event.get("kind") == pramana_json.GAP]
    start = str(bundle.get("from_seq"))  # a number, or its digits
    first = int(start) if start.isdecimal() and len(start) <= 20 else 0
    return Range(
        trace_id=field(bundle, "trace_id", str),
        name=str(attrs[0].get("name", "")) if attrs and attrs[0].get("event") == "open" else "",
        first=first,
        last=first + len(events) - 1,
        head=str(attrs[-1].get("record_hash", "")) if attrs else "",
        steps=sum(about.get("event", "start") == "start" for about in attrs),
        reaches_end=bool(attrs) and attrs[-1].get("event") == "close",
        withheld=sum("withheld" in about for about in attrs),
        gaps=len(gaps),
        gap_reasons=[f"record {first + index}: {attrs[index].get('detail', 'a gap')}" for index in gaps[:GAPS_LISTED]],
        redacted=sum("redacted" in about for about in attrs),
    )


def _comparison(bundle: dict[str, Any], trust: Trust) -> Findings:
    content = pramana_json.content_hash(bundle)
    if bundle.get("content_hash") != content:
        raise DamagedError("the comparison does not match its hash")
    signer = _signer(bundle, bytes.fromhex(content), trust)
    listed = bundle["traces"] if isinstance(bundle.get("traces"), list) else []
    comparison = {
        "id": bundle.get("comparison_id", ""),
        "change_id": bundle.get("change_id", ""),
        "counts": field(bundle, "bucket_counts", dict),
        "findings": bundle.get("findings") if isinstance(bundle.get("findings"), int) else None,
        "uncompared": bundle.get("uncompared") if isinstance(bundle.get("uncompared"), int) else None,
        "traces": len(listed),
        "withheld": sum(isinstance(trace, dict) and trace.get("detail", "") is None for trace in listed),
    }
    return Findings(_FORMAT, "comparison", key_id=signer, digest=content, comparison=comparison)
