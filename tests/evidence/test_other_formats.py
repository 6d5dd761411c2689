import json
import subprocess

import pytest

from pramana_exporter.store import open_store
from pramana_exporter.store.comparisons import Comparisons
from pramana_exporter.store.erasure import erase
from pramana_proto import vdr
from pramana_proto.http import Reply, Request
from pramana_replayer.compare import stored
from pramana_replayer.compare.comparison import Heading
from pramana_replayer.compare.outcomes import Prose, TraceComparison, no_counts
from support.data import data_file, data_lines, missing
from support.evidence import KEY, TEXT, check, conversation, export
from support.servers import ROOT
from support.traces import TraceBuilder, value

COMPARISON = "c0ffee" + "0" * 26
JSON = "--key me.key --format pramana-json"


@pytest.fixture
def peer():
    program = ROOT / ".tools/peer-verify/bin/pramana-verify"
    if not program.exists():
        missing("pramana-verify 0.0.8")
    key = KEY.public_key().public_bytes_raw().hex()
    return lambda path: subprocess.run([program, path, "--pubkey", key], capture_output=True, text=True)


@pytest.fixture
def comparison(store, trace):
    stored.begin(store, Heading(COMPARISON, 1, "prompt-é🧾", selected=2))
    counts, prose = no_counts() | {"cosmetic": 1, "unchanged": 6}, (Prose("reply", "", 1, TEXT, "private"),)
    stored.keep(store, COMPARISON, 0, TraceComparison(trace.id, compared=7, counts=counts, prose=prose))


def test_the_published_verifier_accepts_runs_ranges_and_comparisons(run, store, peer, comparison, tmp_path):
    awkward = conversation().tool("odd", {"x": 1.0, "y": 1e22, "z": 2**70, "\u2028": "\ud800"}, b"\xff")
    awkward.step("model", "chat", "http", Request("POST", "/", {}, b"\xff\0").pack(), Reply(0).pack())
    store.add(awkward.add("gap", detail=TEXT).close().entries)
    for index, what in enumerate([awkward.id, f"{awkward.id} --from 3 --to 4", f"{awkward.id} --withhold", "c0ffee00"]):
        run(f"pramana export {what} {JSON} --out {index}.json")
        run(f"pramana-verify {index}.json --pubkey me.pub")
        done = peer(f"{index}.json")
        assert done.returncode == 0, done
        assert ("INCOMPLETE RECORD" in done.stdout + done.stderr) == (index in (0, 2))
        assert TEXT in (tmp_path / f"{index}.json").read_text()
    assert "question" not in (tmp_path / "2.json").read_text()
    (tmp_path / "0.json").write_text((tmp_path / "0.json").read_text().replace("result-1", "result-9"))
    assert peer("0.json").returncode == 1


def test_several_traces_make_a_folder(run, store, trace):
    store.add(conversation().entries)
    run(f"pramana export --all {JSON} --out folder")
    assert run("pramana-verify folder --pubkey me.pub").out.endswith("OK: all 2 files\n")
    assert json.loads(run("pramana-verify folder --pubkey other.pub --json", 1).out)["valid"] is False


CHANGES = {
    "cover the field 'approved_by'": lambda bundle: bundle.update(approved_by="audit"),
    "cover the blob": lambda bundle: bundle["blobs"].update(extra={}),
    "names a key that did not sign": lambda bundle: bundle.update(signer_public_key_hex="00" * 32),
    "payload of event 0 is missing": lambda bundle: bundle["blobs"].pop(bundle["events"][0]["payload_ref"]),
    "payload of event 2": lambda bundle: bundle["blobs"][bundle["events"][2]["payload_ref"]].update(body=""),
    "event 3 does not match": lambda bundle: bundle["events"][3].update(note=""),
    "event 3 does not follow": lambda bundle: bundle["events"].pop(3),
    "events are not the ones": lambda bundle: bundle["events"].pop(),
    "what was signed has changed": lambda bundle: bundle.update(to_seq=99),
    "no such thing": lambda bundle: bundle.update(format_version=3),
    "does not match its hash": lambda bundle: bundle.update(artifact_type="model_diff_comparison", format_version=3),
}


def test_whatever_the_signature_of_pramana_json_does_not_cover_is_refused(store, trace, tmp_path):
    text = export(store, tmp_path / "run.json", trace, form="pramana-json").read_text()
    for expected, change in CHANGES.items():
        change(bundle := json.loads(text))
        assert expected in check(json.dumps(bundle).encode()).reason
    assert "names a member twice" in check(text.replace("{", '{"events":[],', 1).encode()).reason
    named = json.loads(text) | {"signer_public_key_hex": KEY.public_key().public_bytes_raw().hex()}
    assert check(json.dumps(named, indent=2).replace("\n", "\r\n").encode("utf-8-sig")).valid


@pytest.mark.parametrize("form", ["bundle", "pramana-json"])
def test_a_comparison_is_evidence_of_its_own_kind(run, comparison, tmp_path, form):
    run(f"pramana export {COMPARISON.upper()} --key me.key --out out --format {form}")
    words = run("pramana-verify out --pubkey me.pub").out
    assert f"comparison {COMPARISON} of the change prompt-é🧾\n    1 trace: 1 cosmetic, 6 unchanged" in words
    assert "1 selected trace not compared in full" in words and "not that any of its runs was production" in words
    assert "it is a comparison, not a run" in run("pramana-verify out --pubkey me.pub --artifact run", 1).out
    data = (tmp_path / "out").read_bytes()
    as_run = data.replace(b'"comparison"', b'"run"       ').replace(b"model_diff_comparison", b"production_run")
    assert not check(as_run.replace(b'"format_version":3', b'"format_version":2')).valid
    run(f"pramana export {COMPARISON} --key me.key --out out --format {form} --withhold")
    assert "details of 1 trace are withheld" in run("pramana-verify out --pubkey me.pub").out
    assert b"private" not in (tmp_path / "out").read_bytes()
    assert "export it alone" in run(f"pramana export {COMPARISON} last --key me.key --out out", 2).err


def test_an_imported_comparison_is_no_trace(run, store, comparison, tmp_path):
    run(f"pramana export {COMPARISON} --key me.key --out out")
    for count in (1, 0):
        assert f"imported {count} of 1" in run("pramana import out --pubkey me.pub", store="other").err
    assert json.loads(run("pramana trace list --json", store="other").out) == []
    with open_store(tmp_path / "other") as other:
        mine, theirs = (stored.load(one, Comparisons(one).find()[0]) for one in (store, other))
        assert (theirs.heading, list(theirs.traces)) == (mine.heading, list(mine.traces))


def test_the_public_vdr_vectors(run, tmp_path):
    vectors = json.loads(data_file("vdr/vectors.json").read_text())["vectors"]
    assert len(vectors) == 2
    for vector in vectors:
        assert vdr.record(vector["subject"], {})["receipt"] == vector["expected"]
        record = {"vdr_version": "0", "profile": vector["profile"], "subject": vector["subject"]}
        (tmp_path / "record.json").write_text(json.dumps(record | {"receipt": vector["expected"]}))
        assert run("pramana-verify record.json").out.count("_digest: ok") == 4


def test_a_decision_record_for_each_model_call(run, store, trace, tmp_path):
    assert "3 decision records" in run("pramana export last --format vdr --out records").err
    paths = sorted((tmp_path / "records").iterdir())
    assert [path.name for path in paths] == [f"{trace.id}-00000{step}.json" for step in (1, 3, 5)]
    record = json.loads(paths[1].read_text())
    subject = record["subject"]
    assert [message["content"] for message in subject["input"]["messages"][1:]] == [
        f"question-{n} {TEXT}" for n in "12"
    ]
    assert subject["output"] == {"content": f"answer-2 {TEXT}", "finish_reason": "stop"}
    assert subject["model"] == {"provider": "openai", "name": "gpt-test"}
    assert run("pramana-verify records").out.count("An unsigned record proves only its own consistency") == 3
    assert "is not signed" in run("pramana-verify records --pubkey me.pub", 1).out

    subject["output"]["content"] = "approved"
    paths[1].write_text(json.dumps(record))
    assert "FAILED: 1 of 3" in run("pramana-verify records", 1).out
    digests = json.loads(run(f"pramana-verify {paths[1]} --json", 1).out)["digests"]
    assert digests == dict.fromkeys(digests, "mismatch") | {"input_digest": "ok"} and len(digests) == 4
    erase(store, [trace.id], tmp_path / "spool")
    assert "were erased" in run("pramana export last --format vdr --out records", 2).err


def test_failed_unfinished_and_unknown_calls_have_decision_records_too(run, store, tmp_path):
    url, body = (
        "https://api.openai.com/v1/chat/completions",
        b'{"seed":99999999999999999999,"messages":[{"role":"user","content":"\\ud800"}],"deep":%b}'
        % (b"[" * 600 + b"]" * 600),
    )
    chat, unknown = (
        Request("POST", url, {}, body).pack(),
        Request("POST", "https://example.com/ask", {}, b"why?").pack(),
    )
    trace = TraceBuilder().step("model", "chat", "http", chat, Reply(429, {}, b'{"error":{"message":"slow"}}').pack())
    trace.step("model", "ask", "http", unknown, Reply(200, {}, b"because").pack()).add("output", value("hello"))
    store.add(trace.add("start", chat, kind="model", form="http", step=3).entries)
    run("pramana export last --format vdr --out records")
    run("pramana-verify records")
    subjects = [json.loads(path.read_text())["subject"] for path in sorted((tmp_path / "records").iterdir())]
    assert [subject["output"] for subject in subjects] == [
        {"content": "", "error": "HTTP 429: slow", "finish_reason": "error"},
        {"content": "because"},
        {"content": "", "finish_reason": "unrecorded"},
    ]
    assert subjects[0]["params"]["seed"] == "99999999999999999999"
    assert subjects[1]["input"] == {"messages": [{"role": "user", "content": "why?"}]}


def test_real_traffic_in_every_format(run, store, peer, tmp_path):
    trace, exchanges = TraceBuilder(), data_lines("traffic/exchanges.jsonl")
    for exchange in exchanges:
        sent, answer = (
            part if isinstance(part, str) else json.dumps(part) for part in (exchange["request"], exchange["response"])
        )
        request = Request("POST", f"https://example.com{exchange['path']}", {}, sent.encode())
        reply = Reply(exchange["status"], {"content-type": exchange["content_type"]}, answer.encode())
        trace.step("model", "chat", "http", request.pack(), reply.pack())
    store.add(trace.close().entries)
    assert check(export(store, tmp_path / "bundle", trace, first=2)).valid
    assert peer(export(store, tmp_path / "run.json", trace, form="pramana-json")).returncode == 0
    export(store, tmp_path / "records", trace, form="vdr")
    assert run("pramana-verify records").out.endswith(f"OK: all {len(exchanges)} files\n")
