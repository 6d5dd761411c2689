import json

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from support.evidence import KEY


def test_init_makes_a_private_pair_and_never_overwrites_either_half(run, trace, tmp_path):
    run("pramana keys init --out clés/v1.0")
    private, public = tmp_path / "clés/v1.0.key", tmp_path / "clés/v1.0.pub"
    assert private.stat().st_mode & 0o777 == 0o600
    run("pramana export last --key clés/v1.0.key --out out")
    run("pramana-verify out --pubkey clés/v1.0.pub")
    before = private.read_bytes(), public.read_bytes()
    for name in ("v1.0", "v1.0.key"):
        assert "never overwritten" in run(f"pramana keys init --out clés/{name}", 2).err
    assert (private.read_bytes(), public.read_bytes()) == before
    private.unlink()
    run("pramana keys init --out clés/v1.0", 2)
    assert not private.exists()


def test_a_key_set_lets_keys_rotate(run, trace, tmp_path):
    for name in ("me", "other"):
        run(f"pramana export last --key {name}.key --out by-{name}")
    (tmp_path / "old.json").write_text(run("pramana keys publish me.pub").out)
    (tmp_path / "new.json").write_text(run("pramana keys publish old.json other.pub me.pub").out)
    assert [key["crv"] for key in json.loads((tmp_path / "new.json").read_text())["keys"]] == ["Ed25519"] * 2
    for signer, keys, code in [("me", "old", 0), ("other", "old", 1), ("me", "new", 0), ("other", "new", 0)]:
        run(f"pramana-verify by-{signer} --pubkey {keys}.json", code)
    assert "is a private key" in run("pramana keys publish me.key", 2).err


def test_keys_as_people_save_them(run, trace, tmp_path):
    raw = run("pramana keys publish --hex me.pub").out.strip()
    (tmp_path / "me.hex").write_text(raw.upper())
    (tmp_path / "me.json").write_text(run("pramana keys publish me.pub").out)
    for path in tmp_path.glob("me.*"):
        path.write_text(f"\n{path.read_text()}  \n", "utf-8-sig", newline="\r\n")
    run("pramana export last --key me.key --out out")
    for source in ("me.pub", "me.hex", "me.json", raw):
        run(f"pramana-verify out --pubkey {source}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("pramana-verify me.pub --pubkey absent.pub", "cannot read the key absent.pub"),
        ("pramana-verify me.pub --pubkey junk", "holds no Ed25519 public key"),
        ("pramana-verify me.pub --pubkey me.pub --tsa-cert junk", "holds no X.509 certificate"),
        ("pramana-verify absent --pubkey me.pub", "absent: No such file"),
        ("pramana-verify . --pubkey me.pub", "holds no .json file"),
        ("pramana checkpoint --key junk", "not an Ed25519 private key"),
        ("pramana checkpoint --key locked", "is encrypted"),
    ],
)
def test_mistakes_get_one_line(run, tmp_path, line, cause):
    (tmp_path / "junk").write_bytes(b'{"keys": [1]}\xff')
    (tmp_path / "locked").write_bytes(
        KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"x"))
    )
    [said] = run(line, 2).err.splitlines()
    assert cause in said
