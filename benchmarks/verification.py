"""How fast `pramana-verify` is, beside the published pramana-verify 0.0.8: python benchmarks/verification.py

Both check the same 100,000 tool calls, each in its own format. A step is one event there, and two records here. Times
are the CPU seconds of the whole command, start-up included: the median of three.
"""

import json
import sys
import time
from functools import partial
from hashlib import sha256
from types import SimpleNamespace

from harness import meter, scratch, tools

from pramana_exporter.evidence.excerpt import Scope
from pramana_exporter.evidence.export import Format, export_traces
from pramana_exporter.store import open_store
from pramana_proto import pramana_json
from pramana_proto.documents import compact
from pramana_proto.merkle import Tree
from support.evidence import KEY
from support.traces import TraceBuilder

STEPS = 100_000
REPEATS = 3


def call(number):
    arguments = {"order_id": f"order-{number}", "fields": ["status", "total", "items"]}
    note = f"Order {number} left the warehouse and is with the carrier. " * 4
    return arguments, {"status": "shipped", "total": number % 997, "note": note}


def our_bundle(folder, steps, traces=1):
    """Through a store and the real export. Returns the bundle, and the CPU time of the export."""
    with open_store(folder / f"store-{steps}-{traces}", create=True) as store:
        sources, waiting = [], []
        for _ in range(traces):
            trace = TraceBuilder()
            waiting += trace.entries
            trace.entries = waiting
            for number in range(steps // traces):
                trace.tool("lookup", *call(number))
                if len(waiting) > 2000:
                    store.add(waiting)
                    waiting.clear()
            trace.close()
            sources.append(SimpleNamespace(id=trace.id, entries=partial(store.entries, trace.id)))
        store.add(waiting)
        out, began = folder / f"{steps}-{traces}.bundle", time.process_time()
        export_traces(store, sources, Scope(), Format.BUNDLE, KEY, out)
        return out, time.process_time() - began


def peer_bundle(folder, steps):
    """In the peer's format a step is one event, with the hash of its input, and its result as a blob."""
    events, blobs, head = [], {}, ""
    for number in range(steps):
        arguments, result = call(number)
        ref = pramana_json.digest(result)
        blobs[ref] = result
        event = {
            "event_id": f"{number:032x}",
            "agent_id": "agent",
            "call_site_id": sha256(b"agent:handle").hexdigest()[:16],
            "logical_seq": str(number),
            "kind": "TOOL_CALL",
            "input_hash": pramana_json.digest(arguments),
            "ts_wall_ns": str(time.time_ns()),
            "attrs": {"name": "lookup"},
            "payload_ref": ref,
            "prev_hash": head,
        }
        head = event["this_hash"] = pramana_json.event_hash(event)
        events.append(event)
    root = Tree(bytes.fromhex(event["this_hash"]) for event in events).root().hex()
    signed = {"tenant_id": "local", "trace_id": "0" * 32, "from_seq": 0, "to_seq": steps - 1, "merkle_root": root}
    signature = KEY.sign(pramana_json.run_message(signed)).hex()
    out = folder / "peer.json"
    out.write_bytes(compact(pramana_json.RUN | signed | {"events": events, "blobs": blobs, "signature_hex": signature}))
    return out


def timed(program, bundle, steps, records, repeats=REPEATS):
    key = KEY.public_key().public_bytes_raw().hex()
    seconds, megabytes, _ = sorted(meter(program, bundle, "--pubkey", key) for _ in range(repeats))[repeats // 2]
    return {
        "cpu_seconds": round(seconds, 2),
        "steps_per_second": round(steps / seconds),
        "records_per_second": round(records / seconds),
        "peak_megabytes": round(megabytes),
        "file_megabytes": round(bundle.stat().st_size / 2**20, 1),
    }


def measure(*, million=True):
    sizes = {"ours": (STEPS, 1), "ours, 10 steps": (10, 1)}
    if million:
        sizes |= {
            "ours, a million steps": (10 * STEPS, 1),
            "ours, a million steps in 50,000 traces": (10 * STEPS, 50_000),
        }
    with scratch() as folder:
        peer = tools("peer-verify") / "pramana-verify"
        figures = {"pramana-verify 0.0.8": timed(peer, peer_bundle(folder, STEPS), STEPS, STEPS)}
        for title, (steps, traces) in sizes.items():
            bundle, exported = our_bundle(folder, steps, traces)
            figures[title] = timed(
                tools("bench") / "pramana-verify", bundle, steps, 2 * (steps + traces), REPEATS if steps <= STEPS else 1
            )
            figures[title]["export_cpu_seconds"] = round(exported, 2)
    ours, peer = figures["ours"], figures["pramana-verify 0.0.8"]
    figures["times the peer"] = {
        rate: round(ours[rate] / peer[rate], 1) for rate in ours if rate.endswith("_per_second")
    }
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(million="--quick" not in sys.argv), indent=2))
