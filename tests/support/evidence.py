"""Keys, traces and bundles for the tests of evidence."""

import io
import struct
from functools import partial
from hashlib import sha256
from types import SimpleNamespace

import zstandard
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pramana_exporter.evidence.excerpt import Scope
from pramana_exporter.evidence.export import Format, export_traces
from pramana_proto import dsse
from pramana_proto.bundle import MAGIC, BundleReader
from pramana_proto.documents import compact
from pramana_proto.keys import key_id
from pramana_proto.verify import Trust, verify
from support.traces import TraceBuilder

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32) for seed in (1, 2))
TEXT = "Zoë paid 20 € at the café 🧾👩‍🚀"
POLICY = "Refunds need an order number. " * 40


def trusting(*keys, authorities=()):
    return Trust({key_id(key.public_key()): key.public_key() for key in keys}, authorities)


TRUST = trusting(KEY)


def conversation(turns=3, **options):
    """An open trace. Each turn is a model call and a tool call, and the requests are deltas of each other."""
    trace, messages = TraceBuilder(**options), [{"role": "system", "content": POLICY}]
    for turn in range(1, turns + 1):
        messages = [*messages, {"role": "user", "content": f"question-{turn} {TEXT}"}]
        choice = {"message": {"role": "assistant", "content": f"answer-{turn} {TEXT}"}, "finish_reason": "stop"}
        trace.model({"model": "gpt-test", "messages": messages}, {"choices": [choice]})
        trace.tool("refund", {"note": f"argument-{turn} {TEXT}"}, f"result-{turn}")
    return trace


def export(store, out, *traces, form="bundle", key=KEY, **scope):
    sources = [SimpleNamespace(id=trace.id, entries=partial(store.entries, trace.id)) for trace in traces]
    export_traces(store, sources, Scope(**scope), Format(form), key, out)
    return out


def check(data, trust=TRUST):
    return verify(io.BytesIO(data if isinstance(data, bytes) else data.read_bytes()), trust)


def frame(part, body):
    return struct.pack(">BI", ord(part), len(body)) + body


def block(items):
    return zstandard.compress(b"".join(len(item).to_bytes(4) + item for item in items), 1)


def run_frames(trace_id, entries, artifact="run", **label):
    whole = {"records": len(entries), "gaps": 0, "erased": False}
    label = {"trace_id": trace_id, "first": 0, "prev": "", "whole": whole, **label}
    head = frame("H", compact({"version": 1, "artifact": artifact}))
    return head + frame("T", compact(label)) + frame("E", block(entries))


def signed(frames, artifact="run", key=KEY):
    """Whatever the frames hold, with a good signature: what a careless or dishonest signer could hand out."""
    return MAGIC + frames + frame("S", dsse.sign(key, artifact, sha256(MAGIC + frames).digest()))


def with_seal_of(bundle, frames):
    """Other content under a bundle's own signature: all that someone without the key can make."""
    reader = BundleReader(io.BytesIO(bundle))
    list(reader)
    return MAGIC + frames + frame("S", reader.seal.body)
