import sys
from importlib.util import find_spec
from pathlib import Path

from support.evidence import TEXT, export
from support.servers import ROOT

AGENT = f"""
    import os, uuid
    import httpx2
    import pramana

    @pramana.tool
    def refund(note, ticket):
        open("refunds", "a").write("paid\\n")
        return note

    body = {{"model": "gpt-test", "messages": [{{"role": "user", "content": "{TEXT}"}}]}}
    reply = httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).json()
    print(refund(reply["choices"][0]["message"]["content"], uuid.uuid4()))
"""


def test_record_export_verify_import_show_replay_and_erase(project, model):
    project.write("agent.py", AGENT)
    model.replies("Remboursé ✅")
    project.record()
    project.pramana("keys", "init", "--out", "my clé")
    key, pubkey = ("--key", "my clé.key"), ("--pubkey", "my clé.pub")
    project.pramana("checkpoint", *key, "--out", "monday.json")
    project.pramana("export", "last", *key, "--out", "run.bundle")
    words = project.run("pramana-verify", "run.bundle", *pubkey).stdout
    assert all(part in words for part in ("2 steps", "reaches the trace's end", "no gaps", "are in the checkpoint"))

    elsewhere = {"PRAMANA_STORE": "auditor"}
    project.pramana("import", "run.bundle", *pubkey, env=elsewhere)
    assert TEXT in project.pramana("trace", "show", "last", env=elsewhere).stdout
    replayed = project.replay(env=elsewhere)
    assert (replayed.verdicts, replayed.stdout) == (["exact"], "Remboursé ✅\n")
    assert (len(model.requests), (project.path / "refunds").read_text()) == (1, "paid\n")

    assert b"Rembours" in project.stored_bytes()
    project.pramana("trace", "erase", "last", "--key", "my clé.key")
    assert not any(text in project.stored_bytes() for text in (b"Rembours", TEXT.encode()))
    project.pramana("audit", "--checkpoint", "monday.json", *pubkey)


def test_the_one_file_verifier_needs_three_libraries_and_nothing_of_ours(project, run, store, trace):
    builds = [project.run(sys.executable, ROOT / "proto/build_verifier.py", "verify.pyz").stdout for _ in range(2)]
    assert builds[0] == builds[1]
    libraries = project.path / "libraries"
    libraries.mkdir()
    bare = (sys.executable, "-S", "verify.pyz")
    assert "pip install protobuf cryptography zstandard" in project.run(*bare, expect=1).stderr
    for name in ("google", "cryptography", "_cffi_backend", "zstandard"):
        spec = find_spec(name)
        source = Path(next(iter(spec.submodule_search_locations or [spec.origin])))
        (libraries / source.name).symlink_to(source)

    env = {"PYTHONPATH": libraries, "PYTHONIOENCODING": "ascii"}
    run("pramana checkpoint --key me.key")
    bundle = export(store, project.path / "é.bundle", trace)
    export(store, project.path / "records", trace, form="vdr")
    assert "are in the checkpoint" in project.run(*bare, bundle, "--pubkey", "me.pub", env=env).stdout
    project.run(*bare, "records", env=env)
    data = bytearray(bundle.read_bytes())
    data[-800] ^= 1
    bundle.write_bytes(data)
    failed = project.run(*bare, bundle, "--pubkey", "me.pub", env=env, expect=1)
    assert f"in trace {trace.id}, record 0 cannot be read" in failed.stdout and not failed.stderr
