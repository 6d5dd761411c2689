import base64
import json
import random
import resource
import subprocess
from hashlib import sha256

import pytest
import zstandard
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from pramana_proto.baseline import write_baseline
from pramana_proto.bundle import MAGIC, MAX_BLOCK
from pramana_proto.chain_writer import ChainWriter
from pramana_proto.keys import key_id
from pramana_proto.limits import MIB
from pramana_proto.span import About, DecisionSpan
from pramana_proto.v1.record_pb2 import Entry, Record
from support.evidence import KEY, OTHER_KEY, check, conversation, export, frame, run_frames, signed, with_seal_of
from support.project import BIN


@pytest.fixture
def bundle(run, store, tmp_path):
    """Two traces, a checkpoint and its proofs: every kind of frame that a run's evidence has."""
    traces = [conversation(1).close(), conversation(0).close()]
    store.add(traces[0].entries + traces[1].entries)
    run("pramana checkpoint --key me.key")
    data = export(store, tmp_path / "run.bundle", *traces).read_bytes()
    assert [found.checkpoint["size"] for found in check(data).traces] == [2, 2]
    return data


def test_changing_any_single_byte_fails(bundle):
    chance = random.Random(6)
    for place, byte in enumerate(bundle):
        for new in (byte ^ 1, byte ^ chance.randrange(2, 256)):
            assert check(bundle[:place] + bytes([new]) + bundle[place + 1 :]).reason, (place, new)


def test_cutting_it_short_or_appending_fails(bundle):
    for size in range(len(bundle)):
        assert check(bundle[:size]).reason, size
    assert "cut short" in check(bundle[:-1]).reason
    for more in (b"\0", b"\n", bundle, frame("E", b"")):
        assert check(bundle + more).reason == "there are bytes after the seal"


def test_another_spelling_of_the_envelope_fails(trace):
    frames = run_frames(trace.id, trace.entries)
    envelope = json.loads(signed(frames)[len(MAGIC + frames) + 5 :])
    for changed in (json.dumps(envelope), json.dumps(envelope | {"note": "approved"}, separators=(",", ":"))):
        assert "envelope has been altered" in check(MAGIC + frames + frame("S", changed.encode())).reason


def edited(entry):
    parsed = Entry.FromString(entry)
    parsed.data = parsed.data.replace(b"result-1", b"result-9")
    return parsed.SerializeToString()


CHANGES = {
    "dropped": (lambda mine, _: mine[:4] + mine[5:], "record 4 is missing"),
    "swapped": (lambda mine, _: [*mine[:3], mine[4], mine[3], *mine[5:]], "record 3 is missing"),
    "spliced": (lambda mine, theirs: mine[:5] + theirs[5:], "record 5 belongs to another trace"),
    "edited": (lambda mine, _: [*mine[:4], edited(mine[4]), *mine[5:]], "record 4 has a payload that does not match"),
    "extended": (lambda mine, _: mine + mine[-1:], "record 14 comes after the closing record"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_records_fail_and_the_first_is_named_even_if_the_signer_did_it(trace, change):
    make, expected = CHANGES[change]
    original = signed(run_frames(trace.id, trace.entries))
    frames = run_frames(trace.id, make(trace.entries, conversation().close().entries))
    assert check(original).valid
    assert check(signed(frames)).reason.startswith(f"in trace {trace.id}, {expected}")
    assert f"not what was signed: in trace {trace.id}, {expected}" in check(with_seal_of(original, frames)).reason


def test_a_shortened_chain_fails_though_it_holds_together(trace):
    original = signed(run_frames(trace.id, trace.entries))
    assert "not what was signed" in check(with_seal_of(original, run_frames(trace.id, trace.entries[:-3]))).reason


def test_only_a_key_that_the_caller_gave_counts(run, trace, tmp_path):
    frames = run_frames(trace.id, trace.entries)
    forged = signed(frames, key=OTHER_KEY)
    (tmp_path / "forged").write_bytes(forged)
    assert "not signed by a key that you gave" in run("pramana-verify forged --pubkey me.pub", 1).out
    assert "needs --pubkey" in run("pramana-verify forged", 2).err
    renamed = forged.replace(*(key_id(key.public_key()).encode() for key in (OTHER_KEY, KEY)))
    assert "signature does not match" in check(renamed).reason
    with (tmp_path / "unsigned").open("wb") as file:
        write_baseline(file, [(trace.id, trace.entries)])
    assert "not signed" in run("pramana-verify unsigned --pubkey me.pub", 1).out


def test_one_type_of_artifact_cannot_pass_for_another(trace):
    as_run, as_comparison = (run_frames(trace.id, trace.entries, name) for name in ("run", "comparison"))
    assert "signed as urn:pramana:comparison:v1" in check(signed(as_run, "comparison")).reason
    assert "signed as urn:pramana:checkpoint:v1" in check(signed(as_run, "checkpoint")).reason
    assert "no place in the evidence of a comparison" in check(signed(as_comparison, "comparison")).reason


def test_a_newer_format_is_named_only_once_it_is_known_to_be_signed(run, tmp_path):
    frames = frame("H", b'{"version":2,"artifact":"run"}')
    (tmp_path / "newer").write_bytes(signed(frames))
    assert "upgrade" in run("pramana-verify newer --pubkey me.pub", 6).err
    assert not check(with_seal_of(signed(b""), frames)).valid


def test_another_dsse_implementation_accepts_the_envelope(bundle):
    start = bundle.rindex(b'{"payload":')
    document = json.loads(bundle[start:])
    public = KEY.public_key()
    key = SSlibKey(key_id(public), "ed25519", "ed25519", {"public": public.public_bytes_raw().hex()})
    statement = json.loads(base64.b64decode(document["payload"]))
    envelope = Envelope.from_dict(document)
    assert list(envelope.verify([key], 1)) == [key.keyid]
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"][0]["digest"] == {"sha256": sha256(bundle[: start - 5]).hexdigest()}
    envelope.payload += b" "
    with pytest.raises(VerificationError):
        envelope.verify([key], 1)


def zeros(size, declared):
    compressor = zstandard.ZstdCompressor(1).compressobj(size=size if declared else -1)
    return b"".join(compressor.compress(bytes(MIB)) for _ in range(size // MIB)) + compressor.flush()


def delta_bomb(trace_id):
    """A small file whose chain holds, and whose deltas stand for 80 GiB."""
    chain, payload = ChainWriter(), bytes(4 * MIB - 1000)
    entries = [chain.append(DecisionSpan(trace_id, About("open"), 0, payload))]
    first, head = Entry.FromString(entries[0]), chain.head
    digest = Record.FromString(first.record).digest
    for seq in range(1, 20_000):
        record = Record(trace_id=trace_id, seq=seq, prev=head, event="note", digest=digest, size=len(payload))
        linked = record.SerializeToString()
        head = sha256(linked).digest()
        entries.append(Entry(record=linked, salt=first.salt, base=first.slot, copies=[0, 0, len(payload)]))
    return entries[:1], [entry.SerializeToString() for entry in entries[1:]]


def test_bombs_are_refused_within_caps_on_memory_and_processor_time(run, trace, tmp_path):
    start, folder = run_frames(trace.id, trace.entries[:1]), tmp_path / "bombs"
    large = zeros(512 * MIB, declared=True)
    lying = large.replace((512 * MIB).to_bytes(4, "little"), (1 << 20).to_bytes(4, "little"), 1)
    opening, deltas = delta_bomb(trace.id)
    copying = Entry.FromString(trace.entries[1])
    copying.base, copying.copies[:] = Entry.FromString(opening[0]).slot, [0, 0, 3 * MIB] * 1000
    record = Record.FromString(copying.record)
    record.prev = sha256(Entry.FromString(opening[0]).record).digest()
    copying.record = record.SerializeToString()
    many = run_frames(trace.id, opening) + run_frames(trace.id, deltas[:15_000]).partition(b"}}")[2]
    bombs = {
        "declared": (signed(start + frame("E", large)), "within the limit of 74 MiB"),
        "undeclared": (signed(start + frame("E", zeros(128 * MIB, declared=False))), "within the limit of 74 MiB"),
        "lying": (signed(start + frame("E", lying)), "has been altered"),
        "frame": (MAGIC + start + b"E" + (MAX_BLOCK + 1).to_bytes(4), "past the limit of 74 MiB"),
        "copies": (signed(run_frames(trace.id, [*opening, copying.SerializeToString()])), "past the payload limit"),
        "deltas": (with_seal_of(signed(start), many), "the content is not what was signed"),
    }
    folder.mkdir()
    for name, (data, _) in bombs.items():
        (folder / f"{name}.json").write_bytes(data)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (300 * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [BIN / "pramana-verify", "bombs", "--pubkey", "me.pub", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert (done.returncode, done.stderr) == (1, "")
    reasons = {found["path"]: found["reason"] for found in json.loads(done.stdout)["files"]}
    for name, (_, expected) in bombs.items():
        assert reasons[f"bombs/{name}.json"].endswith(expected), name
